import loadCanvasKit, { type Surface } from "canvaskit-wasm";
import { measure } from "memprofile";
import { expect, test } from "vitest";
import { drawChart } from "./chart.ts";

test("drawing leaves nothing behind", async () => {
  const kit = await loadCanvasKit();
  const canvas = (kit.MakeSurface(64, 64) as Surface).getCanvas();
  const draw = () => drawChart(kit, canvas, [10, 30, 20]);
  draw(); // The first call may fill caches.

  const { sites } = await measure(draw);
  expect(sites.filter((site) => site.unfreed)).toEqual([]);
});
