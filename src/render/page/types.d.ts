// The data that is written into the page, and the types that several of its scripts share.

/** A piece of text. Its style is a class in page.css. */
type Span = [style: string, text: string];

type TableColumn = [title: string, isNumber: boolean];

/** The bytes that were live at a mark, for the samples that had any. */
type LiveAtMark = [sample: number, bytes: number][];

/** One of the two profiles in a diff. A profile on its own counts as "after". */
type Side = "before" | "after";

/** Has one of lines, warnings, inner blocks, or columns with rows. */
interface Block {
  lines?: Span[][];
  warnings?: string[];
  blocks?: Block[];
  columns?: TableColumn[];
  rows?: Span[][];
}

/** Each list has an entry for every sample. */
interface Samples {
  /** The innermost node of its stack, in the call tree. */
  nodes: number[];
  /** A position in `Data.sites`. */
  sites: number[];
  /** The library function that stays when the others are hidden, or -1. */
  leaves: number[];
  /** A position in `Data.labelSets`. */
  labels: number[];
  /** By metric, and then by sample. */
  values: number[][];
}

interface Site {
  name: string;
  short: string;
  /** A key of `Data.sources`, if the file was at hand. */
  file: string;
  /** Zero if it is not known. */
  line: number;
  /** The file and the line, as they are shown. */
  source: string;
  /** Given where there are several. */
  module: string | null;
}

interface Data {
  title: string;
  heading: Block[];
  totals: Span[][];
  remarks: Block[];
  leaks: Block[] | null;
  callers: Block[] | null;
  metrics: { name: string; word: string; unit: string }[];
  /** The position of the metric that is shown until another is chosen. */
  firstMetric: number;
  functions: [name: string, short: string, isOwn: boolean][];
  /** The call tree, by node. Node 0 is the root. */
  parents: number[];
  nodeFunctions: number[];
  labelSets: Record<string, string>[];
  samples: Samples;
  /** In a diff, the samples of the earlier profile. */
  before: Samples | null;
  /** In a diff, the figures of each site, by metric. */
  changes: { site: number; before: number[]; after: number[] }[] | null;
  marks: { name: string; title: string; micros: number; live: LiveAtMark | null }[];
  timeline: [micros: number, liveBytes: number, highestLiveBytes: number, memoryBytes: number][];
  /** By the power of two that the sizes go up to. */
  sizes: [count: number, bytes: number][];
  /** The lines around the sites, by file and then by line number. */
  sources: Record<string, Record<string, string>>;
  sites: Site[];
}

/** An entry of `Data.functions`. */
interface FunctionInfo {
  name: string;
  short: string;
  /** Whether it is the user's own code, and not a library's. */
  isOwn: boolean;
}

/** One figure for every sample, after the page's filters. */
interface Metric {
  /** What the `metric` setting calls it. */
  key: string;
  title: string;
  unit: string;
  values: () => number[];
  /** Its position in `Samples.values`. Absent for a mark. */
  position?: number;
}
