// Keys, and forms that are sent without leaving the page. The server renders every page.
"use strict";

const UNREACHABLE = "That was not saved: the app does not answer. Start the same command again, and open its new address.";
const REFRESH_MS = 1000;
let busy = false; // A key pressed before the next chart shows must not answer it.

const find = (selector) => document.querySelector(selector);

function say(words) {
  Object.assign(find("#notice"), { textContent: words, hidden: false }).scrollIntoView();
}

async function send(address, fields, show) {
  if (busy) return;
  busy = true;
  try {
    const response = await fetch(address, fields && { method: "POST", body: new URLSearchParams(fields) });
    const text = await response.text();
    if (response.ok) show(new DOMParser().parseFromString(text, "text/html"), response.url);
    else say(text);
  } catch {
    say(UNREACHABLE);
  } finally {
    busy = false;
  }
}

function showPage(page, address) {
  const chart = find("main").dataset.chart;
  const sameChart = chart && chart === page.querySelector("main").dataset.chart;
  if (sameChart) {
    // Marking a word keeps what has been typed, and the clock.
    for (const name of ["onset", "comment", "shown"]) {
      page.querySelector(`#answer [name=${name}]`).value = find(`#answer [name=${name}]`).value;
    }
  }
  document.title = page.title;
  document.body.replaceWith(page.body);
  history.replaceState(null, "", address);
  find("main").focus({ preventScroll: true });
  if (!sameChart) scrollTo(0, 0);
}

function showRecord(page) {
  find("#record").replaceChildren(...page.body.childNodes);
  find("#record").focus({ preventScroll: true });
  find("#whole").scrollIntoView();
  find("#record mark.found")?.scrollIntoView({ block: "center" });
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  send(form.action, new FormData(form, event.submitter), form.id === "search" ? showRecord : showPage);
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-start]");
  if (!link) return;
  const { start, query = "" } = link.dataset;
  find("#search [name=query]").value = query;
  send(find("#search").action, { chart: find("main").dataset.chart, start, query }, showRecord);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target.matches("input, textarea")) {
    const done = event.key === "Escape" || (event.key === "Enter" && event.target.form.id === "answer");
    if (done) find("main").focus({ preventScroll: true });
    return;
  }
  const control = find(`[aria-keyshortcuts="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("button")) control.click();
  else control.focus();
});

document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  const words = selection.toString().trim();
  if (words && find("#word") && selection.anchorNode?.parentElement?.closest("q, main .text, .codes")) {
    find("#word").value = words;
  }
});

setInterval(() => {
  if (find("[data-refresh]")) send(location.href, undefined, showPage);
}, REFRESH_MS);
