// Keeps a page up to date in place, so that what is open, scrolled to or selected stays so.

const wait = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds))
const interval = () => Number(document.querySelector("main").dataset.refresh)

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue // That is the reader's choice.
    if (!fresh.hasAttribute(name)) old.removeAttribute(name)
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name))
  }
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue
    return
  }
  copyAttributes(old, fresh)
  const ids = new Set([...fresh.children].map((child) => child.id))
  const byId = new Map()
  for (const child of [...old.children].filter((each) => each.id)) {
    if (ids.has(child.id)) byId.set(child.id, child)
    else child.remove()
  }
  let place = old.firstChild
  for (const child of [...fresh.childNodes]) {
    const isAlike = place && !place.id && place.nodeName === child.nodeName
    const twin = child.id ? byId.get(child.id) : isAlike && place
    if (!twin) {
      old.insertBefore(child, place)
      continue
    }
    while (place && place !== twin) place = removed(place)
    if (!place) old.append(twin)
    place = twin.nextSibling
    update(twin, child)
  }
  while (place) place = removed(place)
}

// Gives the node that followed it.
function removed(node) {
  const next = node.nextSibling
  node.remove()
  return next
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) })
  if (!response.ok) throw new Error(response.statusText)
  const page = new DOMParser().parseFromString(await response.text(), "text/html")
  if (!getSelection().isCollapsed) return
  for (const part of ["title", "main", "footer"]) update(document.querySelector(part), page.querySelector(part))
}

while (interval()) {
  await wait(interval())
  if (document.hidden) continue
  const stale = document.getElementById("stale")
  await refresh().then(
    () => (stale.hidden = true),
    () => (stale.hidden = false),
  )
}
