"""The review pages: `runs` lists and starts them, `results` shows what they found, `images` judges labels."""
