// What each key and mouse event does to the view. Whatever reaches beyond the view is handed back as a request.

import type { SampledCode } from '../counts/call-paths';
import { GROUPINGS, type TreeNode } from '../report/call-tree';
import type { Input } from './input';
import { type OutlineRow, opensToSites, type SortKey } from './outline';
import { ShareOutline } from './top/share-outline';
import { PANE_SIZES, type Prompt, type View } from './view';

export type Request =
  | { readonly kind: 'quit' | 'suspend' | 'redraw' | 'refresh' | 'reset' | 'ask-file' }
  | { readonly kind: 'inside' | 'calls'; readonly node: TreeNode }
  | { readonly kind: 'count' | 'stop-counting'; readonly code: SampledCode }
  | { readonly kind: 'save'; readonly path: string };

const WHEEL_LINES = 3;

function next<Choice>(choices: readonly Choice[], current: Choice): Choice {
  return choices[(choices.indexOf(current) + 1) % choices.length];
}

/** How many lines a key moves by, or undefined if it is not such a key. */
function stepOf(key: string, page: number): number | undefined {
  const half = Math.ceil(page / 2);
  const far = Number.MAX_SAFE_INTEGER;
  const steps: readonly (readonly [string, string, number])[] = [
    ['up', 'down', 1],
    ['k', 'j', 1],
    ['ctrl-p', 'ctrl-n', 1],
    ['ctrl-u', 'ctrl-d', half],
    ['pageup', 'pagedown', page],
    ['ctrl-b', 'ctrl-f', page],
    ['home', 'end', far],
    ['g', 'G', far],
  ];
  const step = steps.find(([back, forward]) => key === back || key === forward);
  return step && (key === step[0] ? -step[2] : step[2]);
}

function scrollText(view: View, lines: number): void {
  view.textScroll = Math.max(0, view.textScroll + lines);
}

function setFilter(view: View, filter: string): void {
  view.outline.arrange({ filter });
  if (filter !== '') view.deselect();
}

function sortBy(view: View, sortKey: SortKey, reversed: boolean): void {
  view.outline.arrange({ sortKey, reversed });
  view.deselect();
}

function editPrompt(view: View, { purpose, text }: Prompt, key: string): Request | null {
  if (key === 'enter' || key === 'escape') {
    view.prompt = null;
    if (purpose === 'filter' && key === 'escape') setFilter(view, '');
    return purpose === 'save' && key === 'enter' && text !== '' ? { kind: 'save', path: text } : null;
  }
  let edited = text;
  if (key === 'backspace') edited = [...text].slice(0, -1).join('');
  else if (key === 'ctrl-u') edited = '';
  else if ([...key].length === 1) edited += key;
  else if (purpose === 'filter') view.select(view.cursorIndex() + (stepOf(key, view.layout().table.height) ?? 0));
  view.prompt = { purpose, text: edited };
  if (purpose === 'filter' && edited !== text) setFilter(view, edited);
  return null;
}

function toggle(view: View, { node, showsSites, showsInlined }: OutlineRow): void {
  if (opensToSites(node)) view.outline.show(node, 'sites', !showsSites);
  else view.outline.show(node, 'inlined', !showsInlined);
}

function open(view: View, row: OutlineRow): void {
  if (row.node.inlined.length > 0 && !row.showsInlined) view.outline.show(row.node, 'inlined', true);
  else if (opensToSites(row.node) && !row.showsSites) view.outline.show(row.node, 'sites', true);
  else if (row.showsSites || row.showsInlined) view.select(view.cursorIndex() + 1);
}

function close(view: View, { node, showsSites, showsInlined }: OutlineRow): void {
  if (showsSites) view.outline.show(node, 'sites', false);
  else if (showsInlined) view.outline.show(node, 'inlined', false);
  else if (node.parent !== null) view.select(view.outline.rows().findIndex((row) => row.node.id === node.parent?.id));
}

function openAll(view: View, shown: boolean): void {
  for (const { node } of view.outline.rows()) {
    view.outline.show(node, 'sites', shown);
    view.outline.show(node, 'inlined', shown);
  }
}

function rowKey(view: View, row: OutlineRow, key: string): Request | null {
  if (key === 'enter' || key === ' ') toggle(view, row);
  else if (key === 'right' || key === 'l') open(view, row);
  else if (key === 'left' || key === 'h') close(view, row);
  else if (view.outline instanceof ShareOutline) {
    const { code } = view.outline.rows()[view.cursorIndex()].node.share;
    if (key === 'c' || key === 'x') return { kind: key === 'c' ? 'count' : 'stop-counting', code };
  } else if (key === 'b') {
    if (row.node.kind === 'function') view.outline.show(row.node, 'sites', true);
    view.outline.arrange({ grouping: next(GROUPINGS, view.outline.arrangement.grouping) });
  } else if (key === 'i' || key === 'c') {
    const node = row.node.kind === 'value' ? (row.node.parent ?? row.node) : row.node;
    // Nothing is inlined into a call, so there both keys lead into the callee.
    return { kind: key === 'c' || node.tracks[0]?.site.call ? 'calls' : 'inside', node };
  }
  return null;
}

function tableKey(view: View, key: string): Request | null {
  const { outline } = view;
  const { arrangement } = outline;
  const isTop = outline instanceof ShareOutline;
  if (isTop && ['t', 'z', 'e'].includes(key)) return null;
  if (!outline.isLive && [isTop ? 'x' : 'i', 'c', 'p', 'r'].includes(key)) {
    view.message = {
      text: `This is a saved result. That key needs a live run of inlinetrace ${isTop ? 'top' : 'attach'}.`,
      style: 'warning',
    };
    return null;
  }
  const step = stepOf(key, view.layout().table.height);
  if (step !== undefined) view.select(view.cursorIndex() + step);
  else if (key === 'q') return { kind: 'quit' };
  else if (key === 'r') return { kind: 'reset' };
  else if (key === 'w') return { kind: 'ask-file' };
  else if (key === 'p') {
    view.paused = !view.paused;
    return { kind: 'refresh' };
  } else if (key === '?' || key === 'f1' || key === 'n') {
    view.page = key === 'n' ? 'notes' : 'help';
    view.textScroll = 0;
  } else if (key === '/') view.prompt = { purpose: 'filter', text: arrangement.filter };
  else if (key === 'escape') setFilter(view, '');
  else if (key === 's') sortBy(view, next(outline.sortKeys, arrangement.sortKey), false);
  else if (key === 'S') sortBy(view, arrangement.sortKey, !arrangement.reversed);
  else if (key === 't') outline.arrange({ asTree: !arrangement.asTree });
  else if (key === 'z') outline.arrange({ hideIdle: !arrangement.hideIdle });
  else if (key === '+' || key === '-') openAll(view, key === '+');
  else if (key === 'd') view.paneSize = next(PANE_SIZES, view.paneSize);
  else if (key === 'J' || key === 'K')
    scrollText(view, Math.ceil((view.layout().pane?.height ?? 0) / 2) * (key === 'J' ? 1 : -1));
  else if (key === 'e') {
    if (outline.isLive && outline.profile.events !== null) view.showsEvents = !view.showsEvents;
    else view.message = { text: 'There are no events: inlinetrace attach --events shows them.', style: 'warning' };
  } else {
    const row = view.selectedRow();
    if (row === null) return null;
    // Acting on a row picks it, so that the cursor stays with it from now on.
    view.select(view.cursorIndex());
    return rowKey(view, row, key);
  }
  return null;
}

function pageKey(view: View, key: string): void {
  const step = stepOf(key, view.size.height - 4);
  view.textScroll = step === undefined ? 0 : Math.max(0, view.textScroll + step);
  if (step === undefined) view.page = 'table';
}

function mouse(view: View, { kind, x, y }: Exclude<Input, { kind: 'key' }>): void {
  const { table, pane } = view.layout();
  const isOverText = view.page !== 'table' || (pane !== null && x >= pane.left && y >= pane.top - 1);
  if (kind !== 'click') {
    const step = kind === 'wheel-up' ? -WHEEL_LINES : WHEEL_LINES;
    if (isOverText) scrollText(view, step);
    else view.select(view.cursorIndex() + step);
    return;
  }
  if (isOverText || y < table.top - 1 || y >= table.top + table.height) return;
  if (y === table.top - 1) {
    const { sortKey, reversed } = view.outline.arrangement;
    const clicked = view.table().sortKeyAt(x);
    if (clicked !== null) sortBy(view, clicked, clicked === sortKey && !reversed);
    return;
  }
  const index = view.rowAt(y);
  const row = view.outline.rows()[index];
  if (row === undefined) return;
  const wasSelected = index === view.cursorIndex();
  view.select(index);
  if (wasSelected) toggle(view, row);
}

export function handleInput(view: View, input: Input): Request | null {
  view.message = null;
  if (input.kind !== 'key') mouse(view, input);
  else if (input.key === 'ctrl-c') return { kind: 'quit' };
  else if (input.key === 'ctrl-z') return { kind: 'suspend' };
  else if (input.key === 'ctrl-l') return { kind: 'redraw' };
  else if (view.prompt !== null) return editPrompt(view, view.prompt, input.key);
  else if (view.page !== 'table') pageKey(view, input.key);
  else return tableKey(view, input.key);
  return null;
}
