// Live refresh changes only what differs, so that scroll, focus, open details
// and half-filled forms stay as the reader left them.
const readersOwn = new Set(["open", "aria-pressed"]);

function morph(node, fresh) {
  if (node.nodeName !== fresh.nodeName) return node.replaceWith(fresh);
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  if (node.matches("dialog[open], [data-keep]:focus-within") || node.isEqualNode(fresh)) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (readersOwn.has(name) || node.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
    else node.removeAttribute(name);
  }
  morphChildren(node, fresh);
}

// Children pair up by id, or else by kind and order, so a new warning at the top
// does not shift what follows it.
function keyed(parent) {
  const seen = {};
  return new Map([...parent.childNodes].filter((child) => child !== readout).map((child) => {
    const kind = child.id || `${child.nodeName}.${child.classList?.[0]}`;
    return [`${kind} ${(seen[kind] = (seen[kind] ?? 0) + 1)}`, child];
  }));
}

function morphChildren(parent, fresh) {
  const present = keyed(parent);
  const wanted = keyed(fresh);
  for (const [key, child] of present) if (!wanted.has(key)) child.remove();
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const old = present.get(key);
    // Text gives way to elements, since moving an element would drop its focus.
    if (old?.nodeType === Node.ELEMENT_NODE) {
      while (next && next.nodeType !== Node.ELEMENT_NODE) {
        next = next.nextSibling;
        (next?.previousSibling ?? parent.lastChild).remove();
      }
    }
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? child, next);
    if (old) morph(old, child);
  }
}

const refreshMs = 3000;

async function refresh() {
  const started = performance.now();
  const live = document.querySelector("[data-live]");
  if (!live) return;
  if (live.checked && !document.hidden && getSelection().isCollapsed) {
    const fresh = await fetchMain();
    if (fresh) {
      morph(document.querySelector("main"), fresh);
      document.querySelectorAll("figure:has(.legend [aria-pressed=true])").forEach(dimOthers);
    }
    document.getElementById("stale").hidden = Boolean(fresh);
  }
  // A view that is slow to compute is asked for less often.
  setTimeout(refresh, Math.max(refreshMs, 5 * (performance.now() - started)));
}

async function fetchMain() {
  try {
    const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(60000) });
    return response.ok ? new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main") : null;
  } catch {
    return null;
  }
}

setTimeout(refresh, refreshMs);
