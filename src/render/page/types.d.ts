// The data that data.rs writes into the page.

/** A style and a text. */
type Span = [string, string];

interface Block {
  lines?: Span[][];
  warnings?: string[];
  blocks?: Block[];
  /** Each title, and whether the column holds numbers. */
  columns?: [string, boolean][];
  rows?: Span[][];
}

/** Each list has an entry for every sample. */
interface Samples {
  nodes: number[];
  sites: number[];
  /** The library function that stays when the others are hidden, or -1. */
  leaves: number[];
  labels: number[];
  /** By metric. */
  values: number[][];
}

interface Site {
  name: string;
  short: string;
  file: string;
  line: number;
  source: string;
  module: string | null;
}

interface Data {
  title: string;
  heading: Block[];
  totals: Span[][];
  remarks: Block[];
  leaks: Block[] | null;
  metrics: { name: string; word: string; unit: string }[];
  firstMetric: number;
  /** The name, a short name, and whether it is the user's own. */
  functions: [string, string, boolean][];
  /** The call tree, by node. Node 0 is the root. */
  parents: number[];
  nodeFunctions: number[];
  labelSets: Record<string, string>[];
  samples: Samples;
  /** These two are present in a diff. */
  before: Samples | null;
  changes: { site: number; before: number[]; after: number[] }[] | null;
  /** `live` holds pairs of a sample and its bytes. */
  marks: { name: string; title: string; micros: number; live: [number, number][] | null }[];
  /** Microseconds, live bytes, the highest live bytes, and linear memory. */
  timeline: [number, number, number, number][];
  /** The count and the bytes of each power of two. */
  sizes: [number, number][];
  sources: Record<string, Record<string, string>>;
  sites: Site[];
}

/** One figure for every sample, after the page's filters. */
interface Metric {
  key: string;
  title: string;
  unit: string;
  values: () => number[];
  /** Absent for a mark. */
  position?: number;
}
