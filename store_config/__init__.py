"""What the configs point at: settings, embeddings, namespaces, authentication, back ends."""
