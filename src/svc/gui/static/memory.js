// What this browser tab remembers through a reload: the contents of its forms, and which jobs it has followed.

export function recall(key, otherwise) {
  try {
    return JSON.parse(sessionStorage.getItem(key)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Storage is switched off, or a text is too long for it. Only a reload loses anything.
  }
}

/** A set of job ids. */
export function rememberedSet(key) {
  const ids = new Set(recall(key, []));
  const save = (result) => (remember(key, [...ids].slice(-200)), result);
  return { has: (id) => ids.has(id), add: (id) => save(ids.add(id)), delete: (id) => save(ids.delete(id)) };
}
