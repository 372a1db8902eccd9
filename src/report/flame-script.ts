// What runs in the browser for a flame graph: zooming, and searching. It reads names only as text.

export const FLAME_SCRIPT = `
const status = document.getElementById('status');
const button = document.getElementById('search');
const boxes = [...document.querySelectorAll('.box')].map((element) => {
  const [start, end] = element.dataset.span.split(' ').map(Number);
  return { element, start, end, y: Number(element.getAttribute('y')), name: element.lastChild.textContent };
});

function zoom(chosen) {
  const scale = 100 / (chosen.end - chosen.start);
  for (const { element, start, end, y } of boxes) {
    const from = Math.max(start, chosen.start);
    const to = Math.min(end, chosen.end);
    element.classList.toggle('hidden', from >= to);
    element.classList.toggle('below', y > chosen.y);
    if (from >= to) continue;
    element.setAttribute('x', (from - chosen.start) * scale + '%');
    element.setAttribute('width', (to - from) * scale + '%');
  }
}

function search(text) {
  let found = 0;
  let reached = 0;
  for (const { element, start, end, name } of boxes) {
    const matches = text !== '' && name.includes(text);
    element.classList.toggle('found', matches);
    // A box comes before those that stand on it, whose weight is part of its own.
    if (!matches || end <= reached) continue;
    found += end - start;
    reached = end;
  }
  button.textContent = text === '' ? 'Search' : text + ': ' + ((100 * found) / boxes[0].end).toFixed(2) + '% of all';
}

for (const box of boxes) {
  box.element.addEventListener('click', () => zoom(box));
  box.element.addEventListener('mouseenter', () => (status.textContent = box.element.firstChild.textContent));
}
if (boxes.length > 0) {
  button.classList.remove('hidden');
  button.addEventListener('click', () => search(prompt('Mark the names that contain:') ?? ''));
  addEventListener('keydown', ({ key }) => key === 'Escape' && zoom(boxes[0]));
}
`;
