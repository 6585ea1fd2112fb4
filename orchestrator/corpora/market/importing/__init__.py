"""From a user's price files and comments to a corpus. `pipeline` runs these steps:

1. `prices` and `comments` read the files, with the help of `dates`.
2. `markets` and `history` settle when each price became known.
3. `words` and `amounts` turn each comment into tokens and number tags.
4. `inputs` builds the price windows at each comment's time, and `build` makes the splits.

The `recipe` remembers what was settled, so that `inputs` can serve a trained model in the same way.
"""
