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
  /** The library function that stays when the others are hidden, or -1. */
  leaves: number[];
  /** A position in `Data.labelSets`. */
  labels: number[];
  /** By metric, and then by sample. */
  values: number[][];
}

/** A site, or a group such as a type or a package. What it lacks is left out. */
interface Row {
  name: string;
  /** The name without its arguments. */
  short: string;
  /** The end of `short`, which always shows. */
  tail: string;
  /** The file and the line, as they are shown. */
  source?: string;
  /** Given where there are several. */
  module?: string;
  /** A key of `Data.sources` and a line there, if that text can be shown. */
  excerpt?: [file: string, line: number];
  /** Why it cannot, or may be the wrong text. */
  sourceNote?: string;
  /** The figures that do not add up, in words. */
  facts?: string;
  /** In a diff, if only one of the profiles has it. */
  tag?: "gone" | "new";
}

/** One way to group the samples. For each side, it has the row of every sample. */
interface Table extends Record<Side, number[]> {
  /** What a row is, and what the `by` setting calls the table. */
  noun: string;
  nameTitle: string;
  rows: Row[];
}

interface Advice {
  line: Span[];
  /** In the table of sites. */
  row: number | null;
}

/** The blocks of one site on a path from a root. */
interface HolderStep {
  /** How many steps lie between the root and this one. */
  depth: number;
  name: string;
  source: string;
  /** In the table of sites. */
  row: number | null;
  bytes: number;
  blocks: number;
}

/** A root, such as a static variable, and the bytes that it keeps alive. */
interface Holder {
  name: string;
  retained: number;
  reached: number;
  steps: HolderStep[];
}

interface Leaks {
  left: Block[];
  /** The first few of `holderCount`. */
  holders: Holder[];
  holderCount: number;
  notes: Block[];
}

interface Data {
  title: string;
  heading: Block[];
  totals: Span[][];
  remarks: Block[];
  advice: Advice[];
  memory: Block[];
  leaks: Leaks | null;
  callers: Block[] | null;
  metrics: { name: string; word: string; unit: string }[];
  /** The position of the metric that is shown until another is chosen. */
  firstMetric: number;
  functions: [name: string, short: string, file: string, isOwn: boolean, language: string | null][];
  /** The call tree, by node. Node 0 is the root. */
  parents: number[];
  nodeFunctions: number[];
  /** Zero where it is not known. */
  nodeLines: number[];
  labelSets: Record<string, string>[];
  samples: Samples;
  /** In a diff, the samples of the earlier profile. */
  before: Samples | null;
  /** The first is that of the sites. */
  tables: Table[];
  /** What the largest sites had live at each of the times. */
  bands: { micros: number[]; sites: { row: number; bytes: number[] }[] };
  marks: { name: string; title: string; micros: number; live: LiveAtMark | null }[];
  timeline: [micros: number, liveBytes: number, highestLiveBytes: number, memoryBytes: number][];
  /** By the power of two that the sizes go up to. */
  sizes: [count: number, bytes: number][];
  /** The lines around the sites, by file and then by line number. */
  sources: Record<string, Record<string, string>>;
}

/** An entry of `Data.functions`. */
interface FunctionInfo {
  name: string;
  short: string;
  file: string;
  /** Whether it is the user's own code, and not a library's. */
  isOwn: boolean;
  /** Null for WebAssembly. */
  language: string | null;
}

/** One figure for every sample, after the page's filters. */
interface Metric {
  /** What the `metric` setting calls it. */
  key: string;
  title: string;
  unit: string;
  /** Whether it is what was live at a mark. */
  isOfMark: boolean;
  values: (side: Side) => number[];
}
