# Each image as it is, fitted to the input.
defaults: [_neutral]
