"""Plain rows, nodes and edges to text, HTML, LaTeX and plots."""
