import type { Canvas, CanvasKit } from "canvaskit-wasm";

export function drawChart(kit: CanvasKit, canvas: Canvas, values: number[]): void {
  const builder = new kit.PathBuilder();
  builder.moveTo(0, values[0]);
  for (const [x, y] of values.entries()) {
    builder.lineTo(x, y);
  }

  const paint = new kit.Paint();
  paint.setStyle(kit.PaintStyle.Stroke);
  canvas.clear(kit.WHITE);
  canvas.drawPath(builder.detach(), paint);

  paint.delete();
  builder.delete();
}
