// The upload page says at once what the server would refuse only after a long upload.
const upload = document.getElementById("upload");
const files = document.getElementById("files");
const uploading = document.getElementById("uploading");

files.addEventListener("change", () => {
  const size = [...files.files].reduce((sum, file) => sum + file.size, 0);
  const limit = Number(files.dataset.limit);
  const most = Number(files.dataset.most) || Infinity;
  let problem = "";
  if (size > limit) problem = `That is more than the limit of ${limit.toLocaleString("en")} bytes. Upload it in parts.`;
  if (files.files.length > most) problem = `That is more than ${most} files. Put them in a ZIP.`;
  files.setCustomValidity(problem);
  problem ? files.reportValidity() : upload.querySelector("button").focus();
});
// On a slow connection, files can be chosen before this script arrives.
if (files.files.length) files.dispatchEvent(new Event("change"));

// Files may be dropped anywhere on the page.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  files.files = event.dataTransfer.files;
  files.dispatchEvent(new Event("change"));
});

function showBusy(busy) {
  upload.querySelector("button").disabled = busy;
  uploading.hidden = !busy;
}
upload.addEventListener("submit", () => showBusy(true));
addEventListener("pageshow", () => showBusy(false));
