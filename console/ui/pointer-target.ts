/*
 * Tracks the button that the mouse pointer was moved onto. If a data update puts another button under a
 * stationary pointer, or changes that button's label, the next click is unintended.
 */

let position: { x: number; y: number } | undefined;
let intended: { button: Element; name: string } | undefined;

const getName = (button: Element) => (button.ariaLabel ?? button.textContent).trim();

function containsPointer(element: Element): boolean {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return !!position && position.x >= left && position.x <= right && position.y >= top && position.y <= bottom;
}

addEventListener('pointermove', ({ pointerType, target, clientX, clientY }) => {
  const button = pointerType === 'mouse' && target instanceof Element ? target.closest('button') : null;
  // Movement inside a button that was already under the pointer is jitter, and keeps `intended`.
  if (!button) intended = undefined;
  else if (!intended || !containsPointer(button)) intended = { button, name: getName(button) };
  position = { x: clientX, y: clientY };
});
// A touch fires no `pointermove` before its click.
addEventListener('touchstart', () => (intended = undefined), { passive: true });
addEventListener('hashchange', () => (intended = undefined));
// Runs after the button's own handler. The user has seen this click's result, so the next click is valid.
addEventListener('click', () => (intended = undefined));

/** Whether a mouse click hit a button other than the intended one. */
export const isUnintendedClick = ({ currentTarget, detail }: MouseEvent): boolean =>
  detail > 0 &&
  !!intended &&
  (intended.button !== currentTarget || intended.name !== getName(intended.button));
