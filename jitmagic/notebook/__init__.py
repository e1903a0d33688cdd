"""The magics and what they show. No other part knows IPython."""

# Without these classes, MathJax turns whatever stands between two dollar signs into a formula.
NO_MATHEMATICS = "mathjax_ignore tex2jax_ignore"
