"""PPO on environments that run in NumPy: a rollout, and then a few epochs of updates."""

import numpy as np
import torch
from laps import Laps, answer
from torch import nn

ENVIRONMENTS, HORIZON = 64, 96


def network(outputs):
    layers = nn.Linear(24, 256), nn.Tanh(), nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, outputs)
    return nn.Sequential(*layers).cuda()


def advance(state, actions):
    state = np.tanh(state @ dynamics + 0.1 * actions[:, None]).astype(np.float32)
    return state, -np.square(state).mean(1)


actor, critic = network(6), network(1)
parameters = [*actor.parameters(), *critic.parameters()]
optimiser = torch.optim.Adam(parameters, 3e-4)
dynamics = np.random.randn(24, 24) / 5
state = np.random.randn(ENVIRONMENTS, 24).astype(np.float32)
iterations, updates, moves = Laps(), Laps(), Laps()
for _ in range(14):
    iterations.mark()
    rollout = []
    for _ in range(HORIZON):
        moves.mark()
        seen = torch.from_numpy(state).cuda()
        with torch.no_grad():
            policy = torch.distributions.Categorical(logits=actor(seen))
            actions = policy.sample()
        state, rewards = advance(state, actions.cpu().numpy())
        rollout.append((seen, actions, policy.log_prob(actions), torch.tensor(rewards).cuda()))
    moves.pause()
    seen, actions, old, rewards = map(torch.cat, zip(*rollout, strict=True))
    for _ in range(4):
        for rows in torch.randperm(len(seen), device="cuda").chunk(4):
            updates.mark()
            values = critic(seen[rows]).squeeze(1)
            advantages = rewards[rows] - values.detach()
            policy = torch.distributions.Categorical(logits=actor(seen[rows]))
            ratio = (policy.log_prob(actions[rows]) - old[rows]).exp()
            gain = torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages)
            optimiser.zero_grad()
            ((values - rewards[rows]).square() - gain).mean().backward()
            nn.utils.clip_grad_norm_(parameters, 0.5)
            optimiser.step()
    updates.pause()
answer(step=iterations, optimiser_step=updates, iteration=moves)
