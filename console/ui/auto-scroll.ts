const BOTTOM_THRESHOLD_PX = 40;

/** A Svelte attachment that keeps `scroller` at the bottom as its child grows, until the user scrolls up. */
export function attachAutoScroll(scroller: HTMLElement): () => void {
  let isFollowing = true;
  let lastScrollTop = 0;
  scroller.onscroll = () => {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    isFollowing =
      scrollHeight - scrollTop - clientHeight < BOTTOM_THRESHOLD_PX ||
      (isFollowing && scrollTop >= lastScrollTop);
    lastScrollTop = scrollTop;
  };
  // Stop after a click that expands content, so that content stays in view.
  scroller.onclick = ({ target }) => {
    if (target instanceof Element && target.closest('summary, button')) isFollowing = false;
  };
  const observer = new ResizeObserver(() => {
    if (isFollowing) scroller.scrollTop = scroller.scrollHeight;
  });
  if (scroller.firstElementChild) observer.observe(scroller.firstElementChild);
  return () => observer.disconnect();
}
