"""The magics and what they show. No other part knows IPython."""
