// The Choices page.
const choices = document.getElementById("choices");

// With thousands of choices, a row gets its list of merges only when it is about to be opened.
function addMerges({ target }) {
  const merges = document.getElementById("merges");
  if (!merges || !target.matches("select") || target.dataset.filled) return;
  target.dataset.filled = "true";
  const present = new Set([target.name.replace("use-", ""), ...[...target.options].map((option) => option.value)]);
  target.append(...[...merges.content.cloneNode(true).children].filter((option) => !present.has(option.value)));
}
choices.addEventListener("pointerdown", addMerges);
choices.addEventListener("focusin", addMerges);

// Searching or turning the page would drop what was typed.
let unsaved = false;
choices.addEventListener("input", () => (unsaved = true));
choices.addEventListener("submit", () => (unsaved = false));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
