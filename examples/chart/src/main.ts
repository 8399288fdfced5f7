import loadCanvasKit from "canvaskit-wasm";
import wasmUrl from "canvaskit-wasm/bin/canvaskit.wasm?url";
import { drawChart } from "./chart.ts";

const kit = await loadCanvasKit({ locateFile: () => wasmUrl });
const element = document.querySelector("canvas") as HTMLCanvasElement;
const surface = kit.MakeSWCanvasSurface(element);

function frame(time: number): void {
  const wave = (x: number) => 120 + 100 * Math.sin(x / 40 + time / 300);
  const values = Array.from({ length: element.width }, (_, x) => wave(x));
  if (surface) {
    drawChart(kit, surface.getCanvas(), values);
    surface.flush();
  }
  requestAnimationFrame(frame);
}

requestAnimationFrame(frame);
