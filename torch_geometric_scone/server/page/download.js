export function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 1000);
}

function cell(value) {
  if (Array.isArray(value)) return cell(JSON.stringify(value));
  if (typeof value !== 'string') return String(value ?? '');
  // A leading tab stops a spreadsheet from running the text as a formula.
  return `"${/^\s*[=+\-@]/.test(value) ? '\t' : ''}${value.replaceAll('"', '""')}"`;
}

export function downloadCsv(name, columns, rows) {
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  download(name, 'text/csv', `\ufeff${lines.map((line) => `${line.map(cell).join(',')}\r\n`).join('')}`);
}
