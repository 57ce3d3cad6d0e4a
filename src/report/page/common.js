// Elements, numbers and colours. Strings enter the page only as text nodes and attribute values, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);

/** An element from `"tag.class.class"`, with its properties and children. */
function element(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes.filter(Boolean));
  made.append(...children.filter((child) => child !== null));
  return made;
}

function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Gives an element a bar behind its text, from 0 to 1 long. */
function withBar(target, fill) {
  target.classList.add("bar");
  target.style.setProperty("--fill", Math.max(0, Math.min(1, fill || 0)));
  return target;
}

const tableRow = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));

const WHOLE = new Intl.NumberFormat("en-US");
const SHORT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const ROUGH = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const whole = (count) => WHOLE.format(count);
/** Exact while that fits a column. */
const brief = (count) => (Math.abs(count) < 1e7 ? WHOLE : SHORT).format(count);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const offsetText = (offset) => `${offset < 0 ? "-" : "+"}0x${Math.abs(offset).toString(16)}`;
const total = (values) => values.reduce((sum, value) => sum + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

/** It never rounds to none or to all. */
function percent(share, digits = 1) {
  const step = 10 ** -digits;
  if (share > 0 && share * 100 < step) return `<${step.toFixed(digits)}%`;
  if (share < 1 && share * 100 > 100 - step) return `>${(100 - step).toFixed(digits)}%`;
  return `${(share * 100).toFixed(digits)}%`;
}

function bytes(count) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${ROUGH.format(count / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** Undoes the packing of a column as differences. */
function runningSums(steps) {
  let sum = 0;
  return steps.map((step) => (sum += step));
}

/** The JSON in a script element, which holds it deflated, as base64. */
function unpack(id) {
  const text = atob(byId(id).textContent);
  const packed = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) packed[index] = text.charCodeAt(index);
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const themeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** The theme's colour for each heat from 0 to 1. */
function heatColours() {
  const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const stops = themeValue("--ramp").split(",").map((stop) => channels(stop.trim()));
  return (heat) => {
    const place = Math.max(0, Math.min(1, heat)) * (stops.length - 1);
    const low = Math.min(Math.floor(place), stops.length - 2);
    return `rgb(${stops[low].map((value, index) => Math.round(value + (stops[low + 1][index] - value) * (place - low)))})`;
  };
}

function showTip(event, text) {
  const tip = Object.assign(byId("tip"), { textContent: text, hidden: false });
  tip.style.left = "0";
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

const hideTip = () => (byId("tip").hidden = true);
