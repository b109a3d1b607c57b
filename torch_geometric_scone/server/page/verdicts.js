// What the user has said of facts. It stays in this browser, since the server only reads.

import { downloadCsv } from './download.js';

const COLUMNS = ['head', 'relation', 'tail'];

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

  // A fact is to be added, kept or rejected, or has no verdict.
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

  facts(verdict) {
    return this.keys().filter((key) => localStorage.getItem(key) === verdict).map((key) => {
      const [head, relation, tail] = JSON.parse(key.slice(this.prefix.length));
      return { head, relation, tail };
    });
  }

  download(verdict) {
    downloadCsv(`${verdict}.csv`, COLUMNS, this.facts(verdict));
  }

  clear() {
    this.keys().forEach((key) => localStorage.removeItem(key));
  }
}
