// Requests to the server. Aborting one also stops the server's work on it.

import { $ } from './dom.js';

// A whole number that a float would round keeps its digits.
const exact = (_, value, { source } = {}) => (Math.abs(value) >= 2 ** 53 && /^-?\d+$/.test(source) ? source : value);

async function send(path, options) {
  const token = sessionStorage.getItem('token');
  const headers = { 'Content-Type': 'application/json' };
  if (token) headers.Authorization = `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`:${token}`)))}`;
  let reply;
  let text;
  try {
    reply = await fetch(`api/${path}`, { ...options, headers });
    text = await reply.text();
  } catch {
    throw new Error('The server cannot be reached. Check that it is running, and try again');
  }
  $('login').hidden = reply.status !== 401;
  if (reply.status === 401) {
    $('token').focus();
    throw new Error(token ? 'That is not the token' : 'Enter the token');
  }
  const isJson = reply.headers.get('Content-Type')?.includes('json');
  const content = isJson ? JSON.parse(text, exact) : { detail: `The server failed, with the status ${reply.status}` };
  if (reply.ok) return content;
  throw Object.assign(new Error(content.detail[0]?.msg ?? content.detail), { place: content.place });
}

export const get = (path, parameters, signal) => send(`${path}?${new URLSearchParams(parameters)}`, { signal });
export const post = (path, body, signal) => send(path, { method: 'POST', body: JSON.stringify(body), signal });

// Returns a function that gives each new job a signal, and aborts the job before it.
export function oneAtATime() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
