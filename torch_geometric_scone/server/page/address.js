// The address holds the view, so that it can be reloaded, shared, and left by Back.
// It has one of ask, sparql, find and review with its options, and may have an entity on top.

export const view = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function go(next, note = null) {
  const given = Object.entries(next).filter(([, value]) => value !== undefined);
  const hash = new URLSearchParams(given).toString();
  dispatchEvent(new Event('leaving'));
  history[hash === location.hash.slice(1) ? 'replaceState' : 'pushState'](note, '', `#${hash}`);
  dispatchEvent(new Event('going'));
}

// Opens an entity over the view, or with no name closes it.
export const goToEntity = (entity) => go({ ...view(), entity }, history.state);
