// Keeps the page fresh without loading it anew, so that what is typed, focused, selected and scrolled to stays as it is.
"use strict";

// The server's own limit on a wait for the leader is shorter, so its explanation comes first.
const timeout = 15_000;

// Nodes with the same key stand for the same thing.
const keyOf = (node) => node.nodeName + " " + (node.id || node.getAttribute?.("href") || "");

// Makes a node like its fresh twin, and leaves alone whatever has not changed. A form belongs to whoever fills it in.
function patch(node, fresh) {
  if (node.isEqualNode(fresh) || node.nodeName === "FORM") return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);

  const spare = new Map();
  for (const child of node.childNodes) {
    if (!spare.has(keyOf(child))) spare.set(keyOf(child), []);
    spare.get(keyOf(child)).push(child);
  }
  const children = [...fresh.childNodes].map((twin) => {
    const child = spare.get(keyOf(twin))?.shift();
    if (child) patch(child, twin);
    return child ?? twin;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  children.forEach((child, place) => {
    if (node.childNodes[place] !== child) node.insertBefore(child, node.childNodes[place] ?? null);
  });
}

function show(fresh) {
  const focused = document.activeElement;
  document.title = fresh.title;
  patch(document.body, fresh.body);
  // An element loses the focus when it moves.
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// Keeps the last answer in view, dimmed, under a notice.
function showOutage(words) {
  const notice = document.getElementById("notice");
  if (notice.textContent !== words) notice.textContent = words;
  document.body.classList.add("stale");
}

// Gives the seconds until the next try.
async function refresh() {
  let words = "This server does not answer. The page keeps trying.";
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(timeout) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    // An answer without a notice is not the server's, but a proxy's.
    const notice = fresh.getElementById("notice");
    if (notice && response.status < 500) {
      show(fresh);
      return document.body.dataset.refresh;
    }
    words = notice?.textContent ?? words;
  } catch {
    // The words above say it.
  }
  showOutage(words);
  return document.body.dataset.retry;
}

// A tab that nobody looks at asks nothing, and catches up when it is shown.
async function keepFresh() {
  for (let seconds = document.body.dataset.refresh; ; seconds = await refresh()) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

keepFresh();
