// What the user has said of facts. It stays in this browser, since the server only reads.

import { post } from './api.js';
import { downloadCsv } from './download.js';

const COLUMNS = ['head', 'relation', 'tail'];
const BATCH_SIZE = 1000;
// What the graph says of a fact once its verdict is applied. The verdict keep changes nothing.
const APPLIED = { add: 'stated', reject: 'rejected' };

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

  // Gives the verdict and, once it has been downloaded, what the graph said of its fact at that time.
  read(key) {
    return (localStorage.getItem(key) ?? '').split(' ');
  }

  // A fact is to be added, kept or rejected, or has no verdict.
  of(fact) {
    return this.read(this.key(fact))[0];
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

  facts(verdict) {
    return this.keys().filter((key) => this.read(key)[0] === verdict).map((key) => {
      const [head, relation, tail] = this.triple(key);
      return { head, relation, tail };
    });
  }

  // Pairs each key with what the graph says of its fact. Without a reply, the verdicts stay as they are.
  async statuses() {
    const [keys, pairs] = [this.keys(), []];
    for (let start = 0; start < keys.length; start += BATCH_SIZE) {
      const batch = keys.slice(start, start + BATCH_SIZE);
      const found = await post('status', { facts: batch.map((key) => this.triple(key)) }).catch(() => []);
      pairs.push(...found.map((status, at) => [batch[at], status]));
    }
    return pairs;
  }

  // A verdict is spent once the graph agrees with it, or its fact has changed since it was downloaded.
  // Applied again, it could undo a later correction. Returns whether any was spent.
  async forgetSpent() {
    const spent = (await this.statuses()).filter(([key, status]) => {
      const [verdict, earlier = status] = this.read(key);
      return status === APPLIED[verdict] || status !== earlier;
    });
    spent.forEach(([key]) => localStorage.removeItem(key));
    return spent.length > 0;
  }

  async download(verdict) {
    downloadCsv(`${verdict}.csv`, COLUMNS, this.facts(verdict));
    for (const [key, status] of await this.statuses()) {
      if (localStorage.getItem(key) === verdict) localStorage.setItem(key, `${verdict} ${status}`);
    }
  }

  clear() {
    this.keys().forEach((key) => localStorage.removeItem(key));
  }
}
