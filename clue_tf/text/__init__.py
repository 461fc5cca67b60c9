"""From strings to numbers: tokens, word ids, tf-idf and pretrained vectors."""
