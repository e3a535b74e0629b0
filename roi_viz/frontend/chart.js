// A Chart. Plotly is loaded when the first one appears, so pages without charts never wait for it.
import { createElement, setRichText, setText } from "./dom.js";

const GRID_COLOR = "rgba(128,128,128,0.25)";
const CONFIG = { displayModeBar: false };

function loadPlotly(context) {
  context.plotlyLoading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      context.plotlyLoading = null;
      reject(new Error(`Cannot load ${context.transport.plotlyUrl}.`));
    };
    document.head.append(createElement("script", { src: context.transport.plotlyUrl, onload: resolve, onerror }));
  });
  return context.plotlyLoading;
}

// Returns the chart's layout with the page's colors and font.
export function applyTheme(layout, { textColor, fontFamily, scale, minFontSize }) {
  const font = { color: textColor, family: fontFamily, size: Math.max(13 * scale, minFontSize) };
  const axis = {
    gridcolor: GRID_COLOR,
    zerolinecolor: GRID_COLOR,
    automargin: true,
    fixedrange: true,
    title: { font },
  };
  const template = {
    layout: { xaxis: axis, yaxis: axis, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" } },
  };
  const margin = { l: 8, r: 8, t: 8, b: 8 };
  return { template, margin, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", ...layout, font };
}

export class ChartView {
  constructor(context, block) {
    this.context = context;
    this.title = createElement("h2");
    this.subtitle = createElement("p", { className: "note" });
    this.graph = createElement("div", { className: "graph" });
    this.graph.dataset.testid = `roi-${block.id}`;
    const caption = createElement("figcaption", {}, this.title, this.subtitle);
    this.element = createElement("figure", { className: "chart" }, caption, this.graph);
    this.resizeObserver = new ResizeObserver(() => this.block && this.paintPanel());
    this.resizeObserver.observe(this.graph);
  }

  updateBlock(block, isPreview) {
    const signature = JSON.stringify([block.data, block.layout]);
    this.element.classList.toggle("is-stale", isPreview && signature !== this.signature);
    if (isPreview && this.block) return;
    setText(this.title, block.title);
    setRichText(this.subtitle, block.subtitle, this.context.client);
    this.element.style.setProperty("--height", block.height);
    if (signature === this.signature) return;
    Object.assign(this, { block, signature });
    this.paintPanel();
  }

  paintPanel() {
    const drawChart = () => {
      const { clientWidth: width, clientHeight: height } = this.graph;
      if (!width || !height) return;
      const { data, layout } = structuredClone(this.block); // Plotly writes into its arguments
      return Plotly.react(this.graph, data, { ...applyTheme(layout, this.context.theme), width, height }, CONFIG);
    };
    this.context.client.trackTask(loadPlotly(this.context).then(drawChart, () => (this.signature = null)));
  }

  disposeView() {
    this.resizeObserver.disconnect();
    globalThis.Plotly?.purge(this.graph);
  }
}
