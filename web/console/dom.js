// Every element is made here, and every string becomes a text node.

const PROPERTIES = new Set(["value", "checked"]);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** h("a.big", {href, onclick}, "text", child). The attributes are optional; empty ones are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes);
  element.append(...present(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (PROPERTIES.has(name)) element[name] = value ?? "";
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0) element.setAttribute(name, value);
  }
  return element;
}

/** Replaces the children. The focus stays with the control that has the same label. */
export function fill(element, ...children) {
  const labelOf = (control) => control.ariaLabel ?? control.textContent;
  const label = element.contains(document.activeElement) && labelOf(document.activeElement);
  element.replaceChildren(...present(children));
  if (label === false) return element;
  const controls = [...element.querySelectorAll("a, button, input")];
  const same = controls.find((control) => labelOf(control) === label);
  (same ?? controls[0])?.focus({ preventScroll: true });
  return element;
}

/** As fill(), but `make` is called only when `state` is not what the element shows already. */
export function fillOnChange(element, state, make) {
  const text = JSON.stringify(state);
  if (element.shownState !== text) fill(element, make());
  element.shownState = text;
}

export const uniqueId = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
