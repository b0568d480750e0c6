"""What a statistic does over repeated samples: its law, its mean and its variance, each with the steps to it."""
