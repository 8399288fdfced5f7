// Keeps a click quick on a large profile, by not working out again what it has not changed.

/**
 * Makes a function that gives the latest result of `compute` for as long as the inputs stay the same.
 * @template Result
 * @param {() => unknown[]} inputs all that the result depends on, compared by identity
 * @param {() => Result} compute
 * @returns {() => Result}
 */
export function keptWhile(inputs, compute) {
  /** @type {{inputs: unknown[], result: Result} | undefined} */
  let kept;
  return () => {
    const now = inputs();
    if (!kept || kept.inputs.some((input, position) => input !== now[position])) {
      kept = { inputs: now, result: compute() };
    }
    return kept.result;
  };
}
