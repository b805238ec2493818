// Under `lux view`, ask for the page again, and swap in the parts that changed.

const POLL_MS = 1000;

function startLive() {
  const parts = (page) => [...page.querySelectorAll("[data-live]")];
  // As the server sent them: the reader may since have opened something.
  const sent = new Map(parts(document).map((part) => [part.id, part.outerHTML]));
  let version = null;

  function swap(old, fresh) {
    sent.set(fresh.id, fresh.outerHTML);
    const stops = "a, button, summary, select, [tabindex]";
    const focused = [...old.querySelectorAll(stops)].indexOf(document.activeElement);
    const opened = [...old.querySelectorAll("details[open]")].map((each) => each.id);
    const chosen = [...old.querySelectorAll("select")].filter((each) => !each.selectedOptions[0]?.defaultSelected);
    const scrolled = [...old.querySelectorAll(".scroll, .tall")].map((each) => [each.scrollLeft, each.scrollTop]);
    old.replaceWith(fresh);
    opened.forEach((id) => byId(id)?.setAttribute("open", ""));
    chosen.forEach((each) => each.value && (byId(each.id).value = each.value));
    fresh.querySelectorAll(".scroll, .tall").forEach((each, n) => each.scrollTo(...(scrolled[n] ?? [0, 0])));
    fresh.querySelectorAll(stops)[focused]?.focus({ preventScroll: true });
  }

  async function refresh() {
    const response = await fetch(location.href, { headers: version ? { "If-None-Match": version } : {} });
    if (response.status === 304) return;
    if (!response.ok) throw new Error(response.statusText);
    version = response.headers.get("ETag");
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const changed = parts(page).filter((part) => byId(part.id) && sent.get(part.id) !== part.outerHTML);
    changed.forEach((part) => swap(byId(part.id), part));
    if (changed.length) document.dispatchEvent(new Event("updated"));
  }

  async function poll() {
    const began = performance.now();
    if (!document.hidden) byId("offline").hidden = await refresh().then(() => true, () => false);
    // A large run is slow to read, and reading it must not starve the run itself.
    setTimeout(poll, Math.max(POLL_MS, 4 * (performance.now() - began)));
  }

  setTimeout(poll, POLL_MS);
}

if (served && document.querySelector("main [data-live]")) startLive();
