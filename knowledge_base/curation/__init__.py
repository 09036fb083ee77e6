"""What curators do: decide on drafts, edit cards, and see what the knowledge base lacks."""
