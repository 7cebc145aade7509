import { useEffect, useState } from "preact/hooks";

const TYPING_PAUSE = 600;

/** `value`, once it has stopped changing for `pause` milliseconds. */
export function useSettled<T>(value: T, pause = TYPING_PAUSE): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), pause);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
