// What must run in the page. `this` is a node, or for "plain" any object. A string that is thrown
// tells the caller why the element will not do.
function (action, argument) {
  const subject = this;
  const element =
    subject.nodeType === Node.TEXT_NODE ? subject.parentElement ?? subject.parentNode.host : subject;
  const SET_WHOLE = ["color", "date", "datetime-local", "month", "range", "time", "week"];
  const NO_TEXT = ["button", "checkbox", "file", "image", "radio", "reset", "submit"];

  const describe = (node) =>
    `<${node.localName}${node.id ? "#" + node.id : ""}> ` +
    JSON.stringify((node.innerText ?? "").trim().slice(0, 60));

  const enabled = (node) => {
    if (node.closest(":is(button, input, select, textarea, option):disabled")) throw "it is disabled";
    return node;
  };

  const control = () => enabled(element.closest("label")?.control ?? element);

  const announce = (node) => {
    for (const type of ["input", "change"])
      node.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  };

  const holds = (outer, node) =>
    !!node && (node === outer || holds(outer, node.assignedSlot ?? node.parentNode ?? node.host));

  // What a click on the middle of the node's first box would hit.
  const hit = (node) => {
    const range = new Range();
    range.selectNodeContents(node);
    const boxes = (node.getClientRects ? node : range).getClientRects();
    const box = [...boxes].find(({ width, height }) => width >= 1 && height >= 1);
    const root = (node === subject ? element : node).getRootNode();
    return box && root.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  };

  const reaches = (node) => {
    const owner = node === subject ? element : node;
    const isHit = () => holds(owner, hit(node));
    if (isHit()) return true;
    owner.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    return isHit();
  };

  const choose = (select, wanted) => {
    const options = [...select.options];
    const chosen = wanted.map((text) => {
      const option =
        options.find(({ label }) => label.trim() === text.trim()) ??
        options.find(({ value }) => value === text);
      if (option) return enabled(option);
      const labels = options.slice(0, 20).map(({ label }) => JSON.stringify(label));
      throw `it has no option ${JSON.stringify(text)}, only ${labels.join(", ")}` +
        (options.length > labels.length ? " and more" : "");
    });
    if (!select.multiple && chosen.length !== 1) throw "it takes exactly one option";
    select.focus();
    for (const option of options) option.selected = chosen.includes(option);
    announce(select);
  };

  // The prototype's setter goes round the one with which a framework tracks its own changes.
  const setWhole = (input, text) => {
    const probe = input.cloneNode();
    probe.value = text;
    if (probe.value.toLowerCase() !== text.toLowerCase())
      throw `a ${input.type} field does not take ${JSON.stringify(text)}; dates are as in ` +
        "2031-12-25, times as in 13:45 and colours as in #ff8800";
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(input, text);
    announce(input);
  };

  const focus = (node) => {
    while (node.isContentEditable && node.parentElement?.isContentEditable) node = node.parentElement;
    node.focus();
    if (node.getRootNode().activeElement !== node) throw "it is hidden, or does not take the focus";
  };

  const actions = {
    isLive: () => subject.isConnected && !!subject.ownerDocument.defaultView,

    // The node to point at. A styled checkbox hides behind its label.
    aim() {
      if (element.localName === "option" && element.closest("select")?.size <= 1)
        throw "it is an option; select it in its list";
      const node = [subject, ...(element.labels ?? [])].find(reaches);
      if (node) return node;
      throw hit(subject) ? `it is covered by ${describe(hit(subject))}` : "it is not visible";
    },

    aimToClick: () => enabled(element) && actions.aim(),

    focus: () => focus(control()),

    // True if the text is still to be typed, over the selection.
    fill(text) {
      const node = control();
      if (node.localName === "select") return choose(node, [text]);
      const isField = node.matches("input, textarea") && !NO_TEXT.includes(node.type);
      if (!isField && !node.isContentEditable) throw `${describe(node)} takes no text`;
      if (node.readOnly) throw "it is read-only";
      if (node.type === "number" && isNaN(Number(text))) throw "it takes only a number";
      focus(node);
      if (SET_WHOLE.includes(node.type)) return setWhole(node, text);
      if (isField) node.select();
      else getSelection().selectAllChildren(node);
      return true;
    },

    select(wanted) {
      const select = control().closest("select");
      if (!select) throw `${describe(element)} is no <select>; click it, and then its option`;
      choose(enabled(select), wanted);
    },

    fileInput(count) {
      const node = control();
      if (node.type !== "file") throw `${describe(node)} takes no files`;
      if (count > 1 && !node.multiple) throw "it takes only one file";
      return node;
    },

    // A script that is nothing but a function is meant to be called.
    async plain(script) {
      const calls = typeof subject === "function" && script.trim().startsWith(String(subject));
      return JSON.parse(JSON.stringify(await (calls ? subject() : subject)) ?? "null");
    },
  };
  return actions[action](argument);
}
