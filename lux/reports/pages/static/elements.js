// Elements are built from text nodes only, so nothing that a model wrote is ever parsed as HTML.

const served = "served" in document.body.dataset;
const byId = (id) => document.getElementById(id);
const MARKS = { passed: "✓", failed: "✕", errored: "!", cancelled: "○" };
const TONES = { passed: "good", failed: "bad", errored: "waiting", cancelled: "neutral" };

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== false) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

async function ask(path, options) {
  const response = await fetch(path, options);
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}
