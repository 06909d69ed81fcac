"""What a model must meet: the goal, the bounds, the tests of its terms, and the one rule that weighs them."""
