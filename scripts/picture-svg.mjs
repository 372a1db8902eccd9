// Draws what `tmux capture-pane -e` printed as an SVG image.

const CELL_WIDTH = 8.4;
const CELL_HEIGHT = 18;
const MARGIN = 12;
const BACKGROUND = '#15181e';
const FOREGROUND = '#d8dee6';
const COLOURS = { 31: '#f47067', 32: '#6bc46d', 33: '#e3b341', 36: '#56c8d8', '38;5;244': '#868f9b' };
const BLOCKS = '▁▂▃▄▅▆▇█';
const PLAIN = { colour: FOREGROUND, bold: false, inverse: false };

function restyled(style, parameters) {
  let next = style;
  for (const [code] of (parameters || '0').matchAll(/[34]8;5;\d+|\d+/g)) {
    if (code === '0') next = PLAIN;
    else if (code === '1' || code === '22') next = { ...next, bold: code === '1' };
    else if (code === '7' || code === '27') next = { ...next, inverse: code === '7' };
    else if (code === '39' || code in COLOURS) next = { ...next, colour: COLOURS[code] ?? FOREGROUND };
  }
  return next;
}

const round = (value) => Number(value.toFixed(1));

function rectangle(x, y, width, height, fill) {
  return `<rect x="${round(x)}" y="${round(y)}" width="${round(width)}" height="${round(height)}" fill="${fill}"/>`;
}

/** Blocks and rules are shapes, and each stretch of words has its own place and length, so that any font lines up. */
function drawRun(text, column, row, { colour, bold, inverse }) {
  const [left, top] = [MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT];
  const ink = inverse ? BACKGROUND : colour;
  const shapes = inverse ? [rectangle(left, top, text.length * CELL_WIDTH + 0.4, CELL_HEIGHT, colour)] : [];
  for (const { 0: piece, index } of text.matchAll(/[▁-█│]|─+|[!-~]+(?: [!-~]+)*|\S/g)) {
    const [x, width] = [left + index * CELL_WIDTH, piece.length * CELL_WIDTH];
    const height = ((BLOCKS.indexOf(piece) + 1) / BLOCKS.length) * CELL_HEIGHT;
    if (height > 0) shapes.push(rectangle(x, top + CELL_HEIGHT - height, width - 1, height, ink));
    else if (piece[0] === '─') shapes.push(rectangle(x, top + CELL_HEIGHT / 2, width, 1, ink));
    else if (piece === '│') shapes.push(rectangle(x + CELL_WIDTH / 2, top, 1, CELL_HEIGHT, ink));
    else {
      const escaped = piece.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
      const look = `fill="${ink}"${bold ? ' font-weight="bold"' : ''}`;
      shapes.push(`<text x="${round(x)}" y="${top + 14}" textLength="${round(width)}" ${look}>${escaped}</text>`);
    }
  }
  return shapes.join('');
}

export function captureToSvg(capture, { width, height }, title) {
  let style = PLAIN;
  const rows = capture.split('\n').map((line, row) => {
    let column = 0;
    return line
      .split('\x1b[')
      .map((part, index) => {
        const end = index === 0 ? -1 : part.indexOf('m');
        if (end >= 0) style = restyled(style, part.slice(0, end));
        const text = part.slice(end + 1);
        column += text.length;
        return text === '' ? '' : drawRun(text, column - text.length, row, style);
      })
      .join('');
  });
  const [right, bottom] = [round(width * CELL_WIDTH + 2 * MARGIN), height * CELL_HEIGHT + 2 * MARGIN];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${right}" height="${bottom}" viewBox="0 0 ${right} ${bottom}" font-size="14" font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace">`,
    `<title>${title}</title>`,
    `<rect width="${right}" height="${bottom}" rx="8" fill="${BACKGROUND}"/>`,
    ...rows.filter((row) => row !== ''),
    '</svg>\n',
  ].join('\n');
}
