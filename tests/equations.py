"""The paper's equations for one text at a time, in float64, sharing no code with the product."""

import numpy as np


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum()


def soft_assignment(z, centroids, alpha):  # 2
    kernel = np.array([(1 + (z - c) @ (z - c) / alpha) ** (-(alpha + 1) / 2) for c in centroids])
    return kernel / kernel.sum()


def target(q):  # 3, over a batch
    sharpened = q**2 / q.sum(axis=0)
    return np.array([row / row.sum() for row in sharpened])


def cluster_loss(q):  # 4
    p = target(q)
    return (p * np.log(p / q)).sum() / len(q)


def kl_loss(mean, variance):  # 6
    return -0.5 * (1 + np.log(variance) - mean**2 - variance).sum() / len(mean)


def alignment(h, centroids, score, weights):  # 7 and 8
    if score == "dot":
        return softmax([c @ h for c in centroids])
    if score == "general":
        return softmax([c @ weights[0] @ h for c in centroids])
    return softmax([(np.tanh(np.r_[c, h] @ weights[0]) @ weights[1])[0] for c in centroids])


def layer_norm(x, scale, shift):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * scale + shift


def aggregate(a, h, kernel, scale, shift):  # 9 and 10
    return layer_norm(np.kron(a, h) @ kernel + h, scale, shift)


def lstm(vectors, kernel, recurrent_kernel, bias):
    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    state = cell = np.zeros(len(recurrent_kernel))
    for vector in vectors:
        i, f, g, o = np.split(vector @ kernel + state @ recurrent_kernel + bias, 4)
        cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
        state = sigmoid(o) * np.tanh(cell)
        yield state


def values(layer):
    return [weight.numpy().astype(np.float64) for weight in layer.trainable_weights]


def dense(layer, x):
    kernel, bias = values(layer)
    return x @ kernel + bias


def classify(network, ids):  # 7 to 12
    [words], [centroids] = values(network.words), values(network.centroids)
    forward = list(lstm(words[ids], *values(network.lstm.forward_layer)))
    backward = list(lstm(words[ids][::-1], *values(network.lstm.backward_layer)))[::-1]
    outputs = []
    for h in np.hstack([forward, backward]):
        s = h
        for align, refine in zip(network.aligns, network.aggregates, strict=True):
            s = aggregate(alignment(s, centroids, align.score, values(align)), s, *values(refine))
        outputs.append(dense(network.project, layer_norm(s + h, *values(network.norm))).clip(0))
    return softmax(dense(network.classify, np.max(outputs, axis=0)))


def autoencoder_losses(network, x, noise=0.0):  # 1 to 6, from dense tf-idf rows
    coder, [centroids] = network.autoencoder, values(network.centroids)
    hidden = (x @ values(coder.encoder_kernel)[0] + coder.encoder_bias.numpy()).clip(0)
    z, losses = dense(coder.to_latent, hidden), {}
    if coder.variational:
        mean, log_variance = np.split(z, 2, axis=1)
        losses["kl_loss"] = kl_loss(mean, np.exp(log_variance))
        z = mean + np.sqrt(np.exp(log_variance)) * noise
    q = np.array([soft_assignment(row, centroids, network.spec.alpha) for row in z])
    [kernel], [bias] = values(coder.decoder_kernel), values(coder.decoder_bias)
    rebuilt = dense(coder.from_latent, z).clip(0) @ kernel.T + bias.T
    return losses | {
        "cluster_loss": cluster_loss(q),
        "reconstruction_loss": ((x - rebuilt) ** 2).sum() / len(x),
    }
