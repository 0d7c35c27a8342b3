// A Swagger UI plugin. Its own filter looks only at the headings; this one looks at each route.
function searchRoutes({ React }) {
  const matches = (route, words) => {
    const about = route.get("operation");
    const text = [route.get("method"), route.get("path"), about.get("summary"), about.get("description")].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return {
    fn: {
      opsFilter(groups, phrase) {
        const words = phrase.toLowerCase().split(/\s+/);
        return groups
          .map((group) => group.update("operations", (routes) => routes.filter((route) => matches(route, words))))
          .filter((group) => group.get("operations").size);
      },
    },
    components: {
      FilterContainer: ({ layoutActions }) =>
        React.createElement("div", { className: "wrapper search" },
          React.createElement("input", {
            type: "search",
            placeholder: "Search the routes",
            "aria-label": "Search the routes",
            onChange: ({ target }) => layoutActions.updateFilter(target.value || true),
          })),
    },
  };
}
