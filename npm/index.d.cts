/** What some work has allocated. The last three are null where a guest's frees cannot be seen. */
export interface Figures {
  /** The bytes that were asked for. */
  bytes: number;
  /** How many allocations succeeded. */
  count: number;
  /** The bytes of those allocations that are not freed at the end. */
  live: number | null;
  /** The most of them that were live at once. With several instances, it is the sum of theirs. */
  peak: number | null;
  /** `live`, and what finalizers have freed meanwhile. It does not depend on the collector. */
  unfreed: number | null;
}

/** A line of your own code, with what it allocated. */
export interface Site extends Figures {
  function: string;
  /** Empty if it is not known. */
  file: string;
  /** Zero if it is not known. */
  line: number;
}

export interface Measurement<Result> {
  /** What the work returned. */
  result: Result;
  total: Figures;
  /** The site that allocated most bytes is first. */
  sites: Site[];
  /** Reasons to think that the figures are incomplete. */
  warnings: string[];
  /** False outside memprofile and in a page. All figures are then zero. */
  isMeasured: boolean;
}

/**
 * Starts a phase in every instance of this thread, and notes what is live. Marks that repeat show
 * growth. With no name, it ends a phase. Outside memprofile it does nothing.
 */
export function mark(name?: string): void;

/**
 * Calls `work`, and gives its result with what this thread's instances allocated until it ended.
 * Outside memprofile it only calls `work`.
 */
export function measure<Result>(work: () => Result): Promise<Measurement<Awaited<Result>>>;

declare global {
  /** Present only under memprofile. A page has no `measure`. */
  var memprofile: { mark: typeof mark; measure?: typeof measure } | undefined;
}
