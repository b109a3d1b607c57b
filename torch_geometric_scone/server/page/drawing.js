// Draws a few facts as a graph, in which predicted edges are dashed.

import { goToEntity } from './address.js';
import { element, plural } from './dom.js';

const MAX_LABEL = 36;
const drawn = new Set();
const dark = matchMedia('(prefers-color-scheme: dark)');
dark.addEventListener('change', () => drawn.forEach((graph) => graph.style(styles())));

// A canvas needs the colour that one of the page's variables has now.
function colour(name) {
  const probe = document.body.appendChild(element('span'));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

function styles() {
  const [ink, quiet, card, known, guess] = ['ink', 'quiet', 'card', 'known', 'guess'].map(colour);
  const text = { label: 'data(label)', 'font-family': 'system-ui, sans-serif', 'text-background-color': card, 'text-background-opacity': 1, 'text-background-padding': 1 };
  const line = (color) => ({ color, 'line-color': color, 'target-arrow-color': color });
  return [
    { selector: 'node', style: { ...text, color: ink, 'font-size': 13, 'text-wrap': 'wrap', 'text-max-width': 110, 'text-margin-y': -3, 'background-color': known, width: 14, height: 14 } },
    { selector: 'node.low', style: { 'text-valign': 'bottom', 'text-margin-y': 3 } },
    { selector: 'node.centre', style: { label: '', width: 24, height: 24 } },
    { selector: 'edge', style: { ...text, ...line(quiet), 'font-size': 11, width: 1.3, 'curve-style': 'bezier', 'control-point-step-size': 50, 'target-arrow-shape': 'triangle', 'text-rotation': 'autorotate' } },
    { selector: 'edge[?isPredicted]', style: { ...line(guess), 'line-style': 'dashed', width: 2 } },
  ];
}

// Puts the nodes on an ellipse that fills the box, around the centre if there is one.
function positions(nodes, centre, box) {
  const ring = nodes.filter((node) => node.name !== centre);
  const [across, down] = [Math.min(300, Math.max(120, box.clientWidth / 2 - 70)), box.clientHeight / 2 - 40];
  return (node) => {
    const at = ring.findIndex(({ id }) => id === node.id());
    const angle = Math.PI * (1 + (2 * at) / ring.length) - (ring.length === 3 ? Math.PI / 6 : 0);
    return at < 0 ? { x: 0, y: 0 } : { x: across * Math.cos(angle), y: down * Math.sin(angle) };
  };
}

// Lists the nodes in the order of a walk along the edges, so that those of a cycle do not cross.
function alongEdges(edges) {
  const ends = new Map();
  const visit = (end) => {
    if (ends.has(end.name)) return;
    ends.set(end.name, end);
    for (const { head, tail } of edges) {
      if (head.name === end.name) visit(tail);
      if (tail.name === end.name) visit(head);
    }
  };
  edges.forEach(({ head }) => visit(head));
  return [...ends.values()];
}

async function draw(box, edges, centre) {
  const { default: cytoscape } = await import('./vendor/cytoscape-3.35.1.js');
  for (const old of drawn) {
    if (!old.container().isConnected && drawn.delete(old)) old.destroy();
  }
  const cut = (label) => (label.length > MAX_LABEL ? `${label.slice(0, MAX_LABEL)}…` : label);
  const nodes = alongEdges(edges).map((end) => ({ ...end, id: `node ${end.name}`, label: cut(end.label) }));
  const links = edges.map(({ head, tail, label, isPredicted }) => ({ source: `node ${head.name}`, target: `node ${tail.name}`, label, isPredicted }));
  const distinct = new Map(links.map((link) => [JSON.stringify(link), link]));
  const graph = cytoscape({
    container: box,
    elements: [...nodes, ...distinct.values()].map((data) => ({ data })),
    style: styles(),
    layout: { name: 'preset', positions: positions(nodes, centre, box) },
    maxZoom: 1.1,
    userZoomingEnabled: false,
    userPanningEnabled: false,
    boxSelectionEnabled: false,
  });
  graph.nodes().filter((node) => node.position('y') > 1).addClass('low');
  graph.nodes().filter((node) => node.data('name') === centre).addClass('centre');
  graph.fit(10);
  graph.on('tap', 'node[?isEntity]', ({ target }) => goToEntity(target.data('name')));
  graph.on('resize', () => graph.fit(10));
  drawn.add(graph);
}

export function drawing(edges, centre) {
  const predicted = edges.filter((edge) => edge.isPredicted).length;
  const box = element('div', {
    className: centre === undefined ? 'drawing' : 'drawing large',
    role: 'img',
    ariaLabel: `A graph of ${plural(edges.length - predicted, 'stated fact')}, and ${predicted} predicted`,
  });
  // The library measures the box, so it waits until that is in the page.
  const observer = new ResizeObserver(() => {
    if (box.clientWidth === 0) return;
    observer.disconnect();
    draw(box, edges, centre);
  });
  observer.observe(box);
  return box;
}
