"""The toolkit around the graphs: servers, routes, the command line, providers and file readers."""
