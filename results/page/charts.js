// Draws each figure from the JSON inside it (chart.hpp), with Chart.js 3 or 4.
(function () {
  "use strict";

  // Okabe and Ito's colours, which stay apart for colour-blind readers.
  const palette = [
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b4c9a", "#8c6d31",
  ];
  const shapes = ["circle", "rect", "triangle", "rectRot"];
  const tones = {bad: "#c62828", good: "#1b8a5a", doubt: "#8a949f"};
  const styles = {
    line: {showLine: true, pointRadius: 3.5},
    curve: {showLine: true, pointRadius: 0, borderWidth: 1.5},
    dashed: {showLine: true, pointRadius: 2, borderDash: [6, 4]},
    dots: {pointRadius: 6},
    small_dots: {pointRadius: 2, order: 2},
    level: {showLine: true, pointRadius: 0, order: 1},
    markers: {pointRadius: 7, pointStyle: "triangle"},
  };

  const fourDigits = (value) => String(Number(value.toPrecision(4)));

  function bytes(value) {
    const power = Math.max(0, Math.min(4, Math.floor(Math.log2(value) / 10)));
    return `${fourDigits(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
  }

  function formatter(axis, chart) {
    if (axis.kind === "labels") return (value) => chart.labels[value];
    if (axis.kind === "log") return (value) => Number(fourDigits(value)).toExponential();
    if (axis.kind === "doubling") {
      return (value) => (value < 1000 ? fourDigits(value) : value.toFixed());
    }
    return axis.kind === "bytes" ? bytes : fourDigits;
  }

  // Returns up to nine ticks at powers of two or ten that enclose the values.
  function logTicks(values, kind) {
    const [base, log] = kind === "log" ? [10, Math.log10] : [2, Math.log2];
    const logs = values.filter((value) => value > 0).map(log);
    if (logs.length === 0) return [1, base];
    const margin = kind === "bytes" ? 1e-9 : -1e-9;
    const low = Math.floor(logs.reduce((a, b) => Math.min(a, b)) - margin);
    const high = Math.max(Math.ceil(logs.reduce((a, b) => Math.max(a, b)) + margin), low + 1);
    const step = Math.ceil((high - low) / 8);
    const length = Math.ceil((high - low) / step) + 1;
    return Array.from({length}, (_, i) => base ** (low + i * step));
  }

  function scale(chart, side) {
    const axis = chart[side];
    const made = {
      type: ["log", "doubling", "bytes"].includes(axis.kind) ? "logarithmic" : "linear",
      beginAtZero: axis.kind === "from_zero",
      title: {display: axis.title !== "", text: axis.title},
      ticks: {
        callback: formatter(axis, chart), maxRotation: 0, maxTicksLimit: 9, autoSkipPadding: 16,
      },
      grid: {color: "#edf0f3"},
    };
    if (side === "y" && made.type === "linear") made.grace = "5%";
    if (axis.kind === "labels") {
      Object.assign(made, {min: 0, max: Math.max(chart.labels.length - 1, 1)});
      made.ticks.precision = 0;
    }
    if (made.type === "logarithmic") {
      const ticks = logTicks(chart.plots.flatMap((plot) => plot[side]), axis.kind);
      Object.assign(made, {min: ticks[0], max: ticks[ticks.length - 1]});
      made.afterBuildTicks = (built) => { built.ticks = ticks.map((value) => ({value})); };
    }
    return made;
  }

  // Chart.js cuts long labels off, so they are broken at spaces and slashes.
  function wrapped(label, width) {
    const lines = [""];
    for (const word of label.match(/[^ /]{1,60}[ /]?|[ /]/g) || []) {
      const last = lines[lines.length - 1];
      if (last !== "" && (last + word).length > width) lines.push("");
      lines[lines.length - 1] += word;
    }
    return lines.length > 4 ? [...lines.slice(0, 3), "…"] : lines;
  }

  function dataset(plot, index) {
    const colour = tones[plot.colour] || palette[index % palette.length];
    const made = {label: plot.name, backgroundColor: colour, borderColor: colour};
    if (plot.style === "bars") return {...made, data: plot.x, skipNull: true, maxBarThickness: 13};
    if (plot.style === "spans") {
      const data = plot.x.map((low, i) => (low === null ? null : [low, plot.y[i]]));
      const look = {grouped: false, barThickness: 10, borderRadius: 3, borderSkipped: false};
      return {...made, ...look, data};
    }
    return Object.assign(made, {
      data: plot.x.map((x, i) => ({x, y: plot.y[i]})),
      borderWidth: 2,
      pointHitRadius: 4,
      clip: false,
      pointStyle: shapes[Math.floor(index / palette.length) % shapes.length],
    }, styles[plot.style]);
  }

  function rules(places) {
    return {
      id: "rules",
      afterDatasetsDraw({ctx, chartArea, scales}) {
        ctx.save();
        ctx.strokeStyle = "#1c2430";
        ctx.lineWidth = 1;
        ctx.setLineDash([4, 3]);
        for (const x of places.map((place) => scales.x.getPixelForValue(place))) {
          ctx.beginPath();
          ctx.moveTo(x, chartArea.top);
          ctx.lineTo(x, chartArea.bottom);
          ctx.stroke();
        }
        ctx.restore();
      },
    };
  }

  function turnIntoBars(config, chart, frame) {
    const labels = chart.labels.map((label) => wrapped(label, frame.clientWidth / 18));
    const rows = labels.map((lines, row) => Math.max(
        lines.length, chart.plots.filter((plot) => Number.isFinite(plot.x[row])).length));
    frame.style.height = `${90 + labels.length * (10 + 15 * Math.max(...rows))}px`;
    config.type = "bar";
    config.data.labels = labels;
    config.options.indexAxis = "y";
    config.options.scales.y = {type: "category", ticks: {autoSkip: false}, grid: {display: false}};
    config.options.scales.x.suggestedMin = Math.min(0, ...chart.rules);
    config.options.scales.x.suggestedMax = Math.max(...chart.rules);
    config.options.plugins.tooltip.callbacks = {
      title: (items) => labels[items[0].dataIndex],
      label: (item) =>
        `${item.dataset.label}: ${[].concat(item.raw).map(fourDigits).join(" to ")}`,
    };
  }

  function draw(figure) {
    const chart = JSON.parse(figure.querySelector("script").textContent);
    const [x, y] = [formatter(chart.x, chart), formatter(chart.y, chart)];
    const config = {
      type: "scatter",
      data: {datasets: chart.plots.map(dataset)},
      options: {
        animation: false,
        maintainAspectRatio: false,
        layout: {padding: {right: 10}},
        scales: {x: scale(chart, "x"), y: scale(chart, "y")},
        plugins: {
          legend: {labels: {usePointStyle: true, boxWidth: 8, boxHeight: 8}},
          tooltip: {
            callbacks: {
              label: (item) => `${item.dataset.label}: ${y(item.raw.y)} at ${x(item.raw.x)}`,
            },
          },
        },
      },
      plugins: [rules(chart.rules)],
    };
    const canvas = figure.querySelector("canvas");
    if (figure.classList.contains("wide")) turnIntoBars(config, chart, canvas.parentNode);
    return new Chart(canvas, config);
  }

  Chart.defaults.color = "#3d4753";
  Chart.defaults.font.family = "system-ui, sans-serif";
  document.querySelectorAll("figure").forEach(draw);
})();
