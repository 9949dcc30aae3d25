// Getting a key: from the link, from the browser's storage, or from the form.

import { fromAddress, setInAddress } from "./address.js";
import { call, session } from "./api.js";
import { byId } from "./dom.js";
import { showNotice } from "./notices.js";

const STORED = "scarpwatch-key";
const REFUSED = "The service does not know this key.";

export function takeKeyFromAddress() {
  // No key holds a space, so one here is a + that was not escaped.
  const key = fromAddress("key")?.replaceAll(" ", "+");
  if (key === undefined) return false;
  setInAddress("key", null);
  sessionStorage.setItem(STORED, key);
  return true;
}

/** Resolves once the service has accepted a key. */
export async function signIn() {
  takeKeyFromAddress();
  const form = byId("sign-in").querySelector("form");
  let key = sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED);
  let { me, fault } = key ? await tryKey(key) : {};
  while (!me) {
    form.querySelector(".fault").textContent = fault ?? "";
    byId("sign-in").hidden = false;
    form.key.value = key ?? "";
    form.key.select();
    await new Promise((resolve) => (form.onsubmit = (event) => resolve(event.preventDefault())));
    key = form.key.value.trim();
    ({ me, fault } = await tryKey(key));
    if (me) forgetKey();
    if (me) (form.remember.checked ? localStorage : sessionStorage).setItem(STORED, key);
  }
  form.reset();
  byId("sign-in").hidden = true;
  session.roles = me.roles;
  session.onRefused = () =>
    showNotice("key", "The service no longer accepts this key.", { "Enter another": signOut });
  return me;
}

async function tryKey(key) {
  if (!/^[!-~]+$/.test(key)) return { fault: REFUSED };
  session.key = key;
  try {
    return { me: await call("/v1/me") };
  } catch (error) {
    return { fault: error.status === 401 ? REFUSED : error.message };
  }
}

function forgetKey() {
  sessionStorage.removeItem(STORED);
  localStorage.removeItem(STORED);
}

export function signOut() {
  forgetKey();
  location.reload();
}
