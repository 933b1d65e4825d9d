// Preloaded into a daemon: shifts `Date` by CLOCK_OFFSET_MS, so that stored deadlines and ages mean the same on any day.
const RealDate = Date;
const now = () => RealDate.now() + Number(process.env.CLOCK_OFFSET_MS ?? 0);

globalThis.Date = new Proxy(RealDate, {
  construct: (target, args, newTarget) =>
    Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
  get: (target, key) => (key === 'now' ? now : target[key]),
});
