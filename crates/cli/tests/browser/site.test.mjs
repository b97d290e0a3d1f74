// The site in a real browser. `cli/site.rs` builds it, and names its folder in SITE and the browser in BROWSER.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import axe from "axe-core";
import { chromium } from "playwright-core";

const { SITE, BROWSER } = process.env;
const DESKTOP = { viewport: { width: 1280, height: 800 } };
const PHONE = { viewport: { width: 360, height: 700 } };
const BUG = "scenario-attention-1024.html";
const browser = await chromium.launch({ executablePath: BROWSER });

// Whatever `use` does, the page may raise no error, open no dialog and fetch nothing from outside.
async function visit(address, options, use) {
  const page = await browser.newPage({ offline: true, ...options });
  const mishaps = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => mishaps.push(String(error)));
  page.on("dialog", (dialog) => (mishaps.push("a dialog"), dialog.dismiss()));
  page.on("request", (request) => /^(file|data):/.test(request.url()) || mishaps.push(request.url()));
  page.on("requestfailed", (request) => mishaps.push(request.url()));
  await page.goto(`${pathToFileURL(SITE)}/${address}`);
  await use(page);
  await page.close();
  assert.deepEqual(mishaps, [], address);
}

async function flaws(page) {
  await page.evaluate(axe.source);
  return page.evaluate(async () => {
    document.querySelectorAll("details").forEach((fold) => (fold.open = true));
    const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
    const root = document.documentElement;
    return [
      ...violations.filter(({ impact }) => impact !== "minor").map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
      ...(root.scrollWidth > root.clientWidth ? ["it is wider than the screen"] : []),
      ...[...document.images].filter((image) => !image.naturalWidth).map((image) => `no image ${image.src}`),
      ...(document.scripts.length === 1 ? [] : ["it has a foreign script"]),
    ];
  });
}

const listed = (page) => page.locator("[data-entry]:visible a").evaluateAll((links) => links.map((link) => link.getAttribute("href")));

async function tabTo(page, selector) {
  for (let presses = 0; presses < 200; presses++) {
    await page.keyboard.press("Tab");
    const outline = await page.evaluate(
      (wanted) => document.activeElement.matches(wanted) && getComputedStyle(document.activeElement).outlineStyle,
      selector,
    );
    if (outline) return assert.equal(outline, "solid", `${selector} does not show that it has the focus`);
  }
  assert.fail(`the Tab key does not reach ${selector}`);
}

async function follow(page, selector, address) {
  await tabTo(page, selector);
  await Promise.all([page.waitForURL(address), page.keyboard.press("Enter")]);
}

await test("the checks notice faint text, a nameless link and a page that is too wide", () =>
  visit("help.html", PHONE, async (page) => {
    await page.locator("main").evaluate((main) => {
      main.insertAdjacentHTML("afterbegin", '<p style="color: #ddd; width: 500px">Faint words</p><a href="#"></a>');
    });
    assert.match((await flaws(page)).join(), /color-contrast.*link-name.*wider/s);
  }));

await test("every kind of page is accessible and fits, at both widths, light and dark", async () => {
  const names = readdirSync(SITE).filter((name) => name.endsWith(".html"));
  const some = [BUG, "scenario-second-model", "scenario-get-", "scenario-cmd", "device-amd", "device-arc", "machine-busy", "machine-cmd"];
  const pages = [...names.filter((name) => !name.includes("-")), ...some.map((start) => names.find((name) => name.startsWith(start)))];
  assert.ok(pages.length >= 18 && pages.every(Boolean), `only ${pages}`);
  const found = [];
  for (const name of [...pages, "index.html?q=epyc"]) {
    // Colours do not depend on the width, so two pages are enough to show the other two pairs.
    const looks = [[DESKTOP, "light"], [PHONE, "dark"], [DESKTOP, "dark"], [PHONE, "light"]];
    for (const [size, colorScheme] of looks.slice(0, ["index.html", BUG].includes(name) ? 4 : 2)) {
      await visit(name, { ...size, colorScheme }, async (page) => {
        const paper = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
        assert.equal(paper === "rgb(255, 255, 255)", colorScheme === "light");
        found.push(...(await flaws(page)).map((flaw) => `${name}, ${size.viewport.width}, ${colorScheme}: ${flaw}`));
      });
    }
  }
  assert.deepEqual(found, []);
});

await test("the search finds symptoms, devices, ops, error texts and versions", () =>
  visit("index.html", DESKTOP, async (page) => {
    for (const [query, wanted, unwanted] of [
      ["my Arc A770 gives garbage in fp16", BUG, "scenario-memory-creep.html"],
      ["memory leaks on Radeon", "scenario-memory-creep.html", BUG],
      ["LayerNorm mac", "scenario-mps-layer-norm-offset.html", "scenario-directml-layer-norm.html"],
      ["TypeError: 'int' object is not callable", "scenario-get-backend.html", BUG],
      ["torch 2.3.1", "scenario-masked-attention-nan.html", "scenario-gelu-of-infinity.html"],
      ["accelerate 0.29.0", "scenario-get-backend.html", "scenario-accelerate-offload.html"],
      ["epyc is wrong", "device-amd-epyc", "device-llvmpipe"],
      ["softmax", "sweeps.html?q=softmax", "scenario-get-backend.html"],
    ]) {
      await page.fill(".finder input", query);
      const links = await listed(page);
      const has = (part) => links.some((link) => link.includes(part));
      assert.ok(has(wanted) && !has(unwanted), `${query}: ${links}`);
    }
    await page.fill(".finder input", "zzzz");
    assert.match(await page.innerText("[data-none]:visible"), /does not mean that your device is sound/);
  }));

await test("filters are kept in the address", () =>
  visit("index.html", PHONE, async (page) => {
    const every = await listed(page);
    await page.selectOption("[name=backend]", "torch:rocm");
    await page.selectOption("[name=status]", "never-tried");
    await page.fill(".finder input", "conv");
    const chosen = ["conv-input-grad", "patch-conv", "small-conv"].map((name) => `scenario-rocm-${name}.html`);
    assert.deepEqual(await listed(page), chosen);
    const { search } = new URL(page.url());
    assert.equal(search, "?q=conv&backend=torch%3Arocm&status=never-tried");
    await visit(`index.html${search}`, PHONE, async (again) => assert.deepEqual(await listed(again), chosen));
    await page.click("[type=reset]");
    await page.waitForFunction(() => !location.search);
    assert.deepEqual(await listed(page), every);
  }));

for (const [width, size] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  await test(`by keyboard on a ${width}: from a symptom to the command and the evidence`, () =>
    visit("index.html", size, async (page) => {
      await tabTo(page, ".finder input");
      await page.keyboard.type("a770 nan");
      await follow(page, `[data-entry] a[href="${BUG}"]`, /attention-1024/);
      assert.match(await page.innerText(".answer"), /Never tried where it was reported: Intel Arc/);
      await tabTo(page, ".command button");
      await page.keyboard.press("Enter");
      await page.getByText(/^(Copied|Selected)$/).waitFor();
      await follow(page, "td a.bad", /#cell-/);
      await page.locator(":target .heat").waitFor();
    }));
}

await test("by keyboard: from a slowdown to its plot, and from any page to an op's fault", () =>
  visit("index.html", DESKTOP, async (page) => {
    await follow(page, ".chip.down + div > a", /#cell-/);
    assert.match(await page.innerText(":target"), /Speed went from .* and has not come back/);
    await page.keyboard.press("/");
    await page.keyboard.type("softmax");
    await Promise.all([page.waitForURL(/index.html\?q=softmax/), page.keyboard.press("Enter")]);
    await follow(page, "[data-carry]", /sweeps.html\?q=softmax/);
    assert.deepEqual(await page.locator("tbody tr:visible th").allInnerTexts(), ["softmax"]);
    await follow(page, "td a.bad", /#finding-/);
    assert.match(await page.innerText(":target"), /fault\.toml/);
  }));

await test("without scripts every bug is listed, and no control is dead", async () => {
  const pages = readdirSync(SITE).filter((name) => name.startsWith("scenario-"));
  await visit("index.html", { ...PHONE, javaScriptEnabled: false }, async (page) => {
    assert.equal(await page.locator("[data-entry]:visible").count(), pages.length);
    assert.equal(await page.locator("input:visible, select:visible, button:visible").count(), 0);
  });
});

await test("other people's text stays text in the search, the address and the feed", () =>
  visit(`index.html?q=${encodeURIComponent("<script>alert(1)</script>")}&status="><img src=x>`, DESKTOP, async (page) => {
    assert.match(await page.locator("[data-entry]:visible").first().innerText(), /<script>alert\(1\)<\/script>/);
    assert.deepEqual(await flaws(page), []);
    const feed = await page.evaluate((text) => {
      const parsed = new DOMParser().parseFromString(text, "application/xml");
      const texts = (name) => [...parsed.querySelectorAll(name)].map((node) => node.textContent);
      const names = [...new Set([...parsed.querySelectorAll("*")].map((node) => node.localName))].sort();
      return { names, titles: texts("entry > title"), ids: texts("id") };
    }, readFileSync(join(SITE, "feed.xml"), "utf8"));
    assert.deepEqual(feed.names, ["author", "entry", "feed", "id", "link", "name", "summary", "title", "updated"]);
    assert.equal(new Set(feed.ids).size, feed.titles.length + 1);
    for (const title of [/^Slower on busy/, /^quiet has gone silent$/, /<script>alert\(1\)<\/script>/]) {
      assert.ok(feed.titles.some((own) => title.test(own)), `${title} in ${feed.titles}`);
    }
  }));

await browser.close();
