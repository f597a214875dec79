// Each icon is one stroked path on a 24 by 24 grid.

const THUMB =
  "M3.5 11h4v9h-4zM7.5 11l3.7-7.5c1.8 0 2.8 1.3 2.5 3L13.2 9.5H18.5a2 2 0 0 1 2 2.4l-1.3 6.5a2 2 0 0 1-2 1.6H7.5";
const CIRCLE = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0";

export const ICONS = {
  add: "M12 5v14M5 12h14",
  admin: "M5 20v-7M12 20V4M19 20V9",
  attach: "M16 7v9a4.5 4.5 0 0 1-9 0V6a3 3 0 0 1 6 0v9.5a1.5 1.5 0 0 1-3 0V8",
  check: "m5 12.5 4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  delete: "M4 7h16M9.5 7V4h5v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  down: THUMB,
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  file: "M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h4",
  folder: "M3.5 6h6l2 2.5h9V19h-17z",
  history: `${CIRCLE}M12 7v5l3.5 2`,
  info: `${CIRCLE}M12 11v5.5M12 7.5v.2`,
  lock: "M5.5 11h13v9h-13zM8.5 11V7.5a3.5 3.5 0 0 1 7 0V11",
  memory: "M6.5 4h11v16.5L12 16.5l-5.5 4z",
  menu: "M4 7h16M4 12h16M4 17h16",
  pause: `${CIRCLE}M10 9v6M14 9v6`,
  regenerate: "M19.5 13a7.5 7.5 0 1 1-2-6.2L20 9M20 4v5h-5",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5 20 20",
  send: "M12 19V5M6 11l6-6 6 6",
  signOut: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  stop: "M7.5 7.5h9v9h-9z",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5",
  up: THUMB,
  upload: "M12 16V5M7.5 9 12 4.5 16.5 9M5 20h14",
};
