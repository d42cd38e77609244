// Live refresh fetches the page again and has Idiomorph change what differs. What
// the reader chose is kept by its value, never by its position.
const refreshMs = 3000;
const longestRestMs = 10000;
const lateMs = 5000;
const giveUpMs = 30000;

// The controls that the reader has changed. The others follow the server.
const chosen = new Map();
on("input", "main :is(input, select):not(dialog *)", (control) => chosen.set(control.name, control.value));
on("reset", "form[method=get]", (form) => [...form.elements].forEach((control) => chosen.delete(control.name)));

function restoreChoices(page) {
  for (const tab of document.querySelectorAll(".tab :checked")) chosen.set(tab.name, tab.value);
  for (const [name, value] of chosen) {
    const controls = [...page.querySelectorAll(`[name="${CSS.escape(name)}"]:not([type=hidden], dialog *)`)];
    const [control] = controls;
    if (control?.type === "radio") {
      if (controls.some((tab) => tab.value === value)) controls.forEach((tab) => tab.toggleAttribute("checked", tab.value === value));
    } else if (control?.options) {
      if (![...control.options].some((option) => option.value === value)) control.add(new Option(value, value));
      for (const option of control.options) option.toggleAttribute("selected", option.value === value);
    } else control?.setAttribute("value", value);
  }
}

// Idiomorph would use it, and Chromium 156 then crashes on leaving the page.
delete Element.prototype.moveBefore;

function morph(fresh) {
  restoreChoices(fresh);
  Idiomorph.morph(document.querySelector("main"), fresh, {
    callbacks: {
      // An open dialog keeps the version that it was opened on.
      beforeNodeMorphed: (node) => !node.matches?.("dialog[open], select:focus, input[list]:focus"),
      beforeNodeRemoved: (node) => node !== readout,
      beforeAttributeUpdated: (name) => name !== "open" && name !== "data-chosen",
    },
  });
  document.querySelectorAll("figure[data-chosen]").forEach(dimOthers);
}

let refreshedAt = new Date();

// tell says why the page may be out of date, or with no reason that it is not.
function tell(reason) {
  const notice = document.getElementById("stale");
  notice.hidden = !reason;
  notice.querySelector("time").textContent = `${refreshedAt.toISOString().slice(11, 19)} UTC`;
  notice.querySelector("a").search = new URLSearchParams({ next: location.pathname + location.search });
  for (const part of notice.querySelectorAll("[data-reason]")) part.hidden = part.dataset.reason !== reason;
  document.body.classList.toggle("state-unknown", ["deleted", "signed-out", "failed"].includes(reason));
}

const selecting = () => !getSelection().isCollapsed;

async function refresh() {
  if (selecting()) return "selected";
  const late = setTimeout(tell, lateMs, "late");
  try {
    const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(giveUpMs) });
    if (response.type === "opaqueredirect") return "signed-out";
    if (!response.ok) return response.status === 404 ? "deleted" : "failed";
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (selecting()) return "selected";
    morph(page.querySelector("main"));
    refreshedAt = new Date();
    return "";
  } catch {
    return "failed";
  } finally {
    clearTimeout(late);
  }
}

async function keepFresh() {
  const live = document.querySelector("[data-live]");
  if (!live) return;
  const started = performance.now();
  let restMs = refreshMs;
  if (live.checked && !document.hidden) {
    const reason = await refresh();
    tell(reason);
    // A view that is slow to compute is asked for less often.
    if (!reason) restMs = Math.min(Math.max(restMs, 2 * (performance.now() - started)), longestRestMs);
  }
  setTimeout(keepFresh, restMs);
}

setTimeout(keepFresh, refreshMs);
