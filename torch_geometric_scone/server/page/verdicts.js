// What the user has said of facts. It stays in this browser, since the server only reads.

import { post } from './api.js';
import { downloadCsv } from './download.js';

const COLUMNS = ['head', 'relation', 'tail'];
const BATCH_SIZE = 1000;
// For each verdict, what the graph said of its fact when it was given, and the file that it goes into.
const KINDS = {
  add: { status: 'unstated', file: 'add' },
  reject: { status: 'unstated', file: 'reject' },
  keep: { status: 'stated' },
  remove: { status: 'stated', file: 'reject' },
};

// Each verdict has a key of its own, so that two tabs cannot overwrite each other's.
export class Verdicts {
  constructor(graph) {
    this.prefix = `verdict ${graph} `;
  }

  // Those on other graphs that were served at this address, or on this one before it was made anew.
  others() {
    const graphs = new Set(Object.keys(localStorage).map((key) => /^verdict (\S+) /.exec(key)?.[1]).filter(Boolean));
    return [...graphs].map((graph) => new Verdicts(graph)).filter(({ prefix }) => prefix !== this.prefix);
  }

  key(fact) {
    return this.prefix + JSON.stringify(COLUMNS.map((column) => fact[column]));
  }

  of(fact) {
    return localStorage.getItem(this.key(fact));
  }

  set(fact, verdict) {
    if (verdict) localStorage.setItem(this.key(fact), verdict);
    else localStorage.removeItem(this.key(fact));
  }

  keys() {
    return Object.keys(localStorage).filter((key) => key.startsWith(this.prefix)).sort();
  }

  triple(key) {
    return JSON.parse(key.slice(this.prefix.length));
  }

  facts(file) {
    return this.keys().filter((key) => KINDS[localStorage.getItem(key)].file === file).map((key) => {
      const [head, relation, tail] = this.triple(key);
      return { head, relation, tail };
    });
  }

  // Once an update has changed a fact, its verdict is spent. Applied again, it could undo a later correction.
  async forgetSpent(signal) {
    const keys = this.keys();
    for (let start = 0; start < keys.length; start += BATCH_SIZE) {
      const batch = keys.slice(start, start + BATCH_SIZE);
      const statuses = await post('status', { facts: batch.map((key) => this.triple(key)) }, signal);
      batch.filter((key, at) => KINDS[localStorage.getItem(key)]?.status !== statuses[at]).forEach((key) => localStorage.removeItem(key));
    }
    return this.keys().length < keys.length;
  }

  download(file) {
    downloadCsv(`${file}.csv`, COLUMNS, this.facts(file));
  }

  clear() {
    this.keys().forEach((key) => localStorage.removeItem(key));
  }
}
