// The messages of `_controller.py`, and the types that several modules share.

type Transport = (request: string) => Promise<ArrayBuffer>;
type Store = import("./store.js").Store;

interface WidgetModel {
  get(name: "sources"): Record<string, string>;
  get(name: "height"): number;
  send(message: object): void;
  on(event: "msg:custom", listener: (message: { id: string }, buffers: DataView<ArrayBuffer>[]) => void): void;
}

interface Overview {
  title: string;
  nCells: number;
  maps: string[];
  defaultMap: string;
  columns: string[];
  genes: string[];
  statuses: string[];
  maxLevels: number;
  outputs: { name: string; path: string }[];
  journal: string;
}

interface CellType {
  id: number;
  name: string;
  parentId: number;
  color: string;
}

interface Status {
  serial: number;
  revision: number;
  resultRevision: number;
  savedRevision: number;
  types: CellType[];
  nCellLabels: number;
  nGroupLabels: number;
  undoStack: string[];
  redoStack: string[];
  task: string;
  progress: number | null;
  error: string;
  notices: string[];
}

interface Result {
  revision: number;
  levelSerials: number[];
  typeIds: Int16Array;
  statuses: Uint8Array;
  probabilities: Uint8Array;
  novelty: Float32Array;
  populationIds: Int16Array;
  populations: { name: string; nCells: number; nearestType: string; genes: string; note: string }[];
  suspects: { cell: number; name: string; label: string; scopeId: number; likelier: string }[];
}

interface Description {
  name: string;
  neighbors: number[];
  genes: { name: string; fraction: number; otherFraction: number }[];
  absentGenes: string[];
  proposal: string;
}

interface Suggestion extends Description {
  cell: number;
  reason: string;
  regionSize: number;
}

interface NameOption {
  name: string;
  origin: string;
  probability?: number;
}

interface Explanation {
  types: {
    name: string;
    genes: string[];
    labels: { cell: number; name: string; isManual: boolean; fraction: number; path: number[] }[];
  }[];
}

/** The cells that the next name applies to. */
interface Target {
  cells: ArrayLike<number>;
  suggestion?: Suggestion;
  description?: Description;
  names?: NameOption[];
  explanation?: Explanation;
}

interface ColorSource {
  kind: "type" | "confidence" | "status" | "novelty" | "clusters" | "column" | "gene";
  name?: string;
}

type ColumnData = { name?: string; values: Float32Array } | { codes: Int16Array; names: string[]; colors: string[] };

interface Category {
  name: string;
  color: string;
  /** The color indices of its cells, with those of its subtypes. */
  indices: number[];
  count: number;
  depth: number;
  type?: CellType;
}

interface Scale {
  values: ArrayLike<number>;
  /** Converts a value to the unit that is shown. */
  factor: number;
  min: number;
  max: number;
}

/** The index 0 is the color of a missing value. */
interface Coloring {
  indices: Uint16Array;
  palette: string[];
  categories: Category[];
  scale?: Scale;
  /** From 0 to 255. */
  certainties?: Uint8Array;
}
