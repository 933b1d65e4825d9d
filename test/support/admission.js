/* Rate limiting algorithms. Each returns a predicate that admits or rejects a request at `now`, in ms. */

export function createFixedWindow(perSecond, offsetMs = 0) {
  let [window, count] = [-1, 0];
  return (now) => {
    const current = Math.floor((now + offsetMs) / 1000);
    if (current !== window) [window, count] = [current, 0];
    return ++count <= perSecond;
  };
}

export function createSlidingWindow(perSecond) {
  const admittedAt = [];
  return (now) => {
    while (admittedAt[0] <= now - 1000) admittedAt.shift();
    return admittedAt.length < perSecond && admittedAt.push(now) > 0;
  };
}

export function createTokenBucket(perSecond, capacity = perSecond) {
  let [level, updatedAt] = [capacity, -Infinity];
  return (now) => {
    [level, updatedAt] = [Math.min(capacity, level + ((now - updatedAt) * perSecond) / 1000), now];
    return level >= 1 && (level--, true);
  };
}
