// Sends the answers that a labelling screen left behind in this browser, from whatever page is opened next.
import { Outbox, waitingUrls } from "./outbox.js";
import { element } from "./picker.js";

const answers = (number) => `${number} answer${number === 1 ? "" : "s"}`;

function sendLeftovers(url) {
  const notice = element("p", { role: "status", hidden: true });
  const remarks = new Set();
  const outbox = new Outbox(url, (reply) => {
    if (reply?.notice) remarks.add(reply.notice);
    const left = outbox.waiting.length;
    if (left && !outbox.trouble) return;
    const outcome = outbox.trouble || (remarks.size ? [...remarks].join(" ") : "Saved now. Load this page again to see the effect.");
    const about = element("a", { href: page }, `${answers(left || length)} from the labelling screen`);
    notice.replaceChildren(about, `${left ? "" : " had been waiting"}. ${outcome} `, ...(outbox.state === "denied" ? [discard] : []));
    Object.assign(notice, { hidden: false, className: `notice ${outbox.trouble || remarks.size ? "warn" : "good"}` });
  });
  const { length, 0: { page } } = outbox.waiting;
  const discard = element("button", { className: "small", onclick: () => (outbox.discard(), notice.remove()) }, "Discard them");
  document.getElementById("main").prepend(notice);
  outbox.send();
}

const own = document.getElementById("desk")?.dataset.saveUrl;
waitingUrls().filter((url) => url !== own).forEach(sendLeftovers);
