// A grid of one choice's pictures, in which the wrong ones are ticked. See labelling/confirm.html.
(() => {
  const form = document.getElementById("confirm");
  const send = document.getElementById("send");
  const boxes = [...form.querySelectorAll("[name=wrong]")];
  if (!send) return;

  function count() {
    const wrong = boxes.filter((box) => box.checked).length;
    send.firstChild.textContent = wrong ? `Confirm ${boxes.length - wrong}, relabel ${wrong}` : `Confirm all ${boxes.length}`;
  }
  form.addEventListener("change", count);
  addEventListener("pageshow", count);

  // The second half of a double click, or a key held down, would confirm the next grid before anybody has seen it.
  form.addEventListener("submit", (event) => performance.now() < 700 && event.preventDefault());

  addEventListener("keydown", (event) => {
    if (!isShortcut(event)) return;
    const columns = getComputedStyle(form.querySelector("ul")).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    const at = boxes.indexOf(event.target);
    if (step) boxes[at < 0 ? 0 : at + step]?.focus();
    else if (event.key === "Enter" && !event.target.closest("a, button")) event.repeat || form.requestSubmit(send);
    else return;
    event.preventDefault();
  });
})();
