"""Short trips through a maze. A planner lays out waypoints, and a trained policy walks towards the next."""

import math
from typing import Any, SupportsFloat, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from offbench.collect.rollout import Env
from offbench.registry.builtin import TripPlan

Cell: TypeAlias = tuple[int, int]
Step: TypeAlias = tuple[dict[str, Any], SupportsFloat, bool, bool, dict[str, Any]]

# In cell widths.
WAYPOINT_RADIUS = 0.35
WAYPOINT_NOISE = 0.15


def routes_from(maze_map: list[list[Any]], start: Cell) -> dict[Cell, list[Cell]]:
    """A shortest route from `start` to each cell, both ends included."""
    routes = {start: [start]}
    frontier = [start]
    for row, column in frontier:
        for cell in [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]:
            if maze_map[cell[0]][cell[1]] != 1 and cell not in routes:
                routes[cell] = [*routes[row, column], cell]
                frontier.append(cell)
    return routes


def marked_cell(maze_map: list[list[Any]], mark: str) -> Cell:
    (cell,) = [(i, row.index(mark)) for i, row in enumerate(maze_map) if mark in row]
    return cell


class Trips(gym.Wrapper[Any, Any, Any, Any]):
    """Makes each episode one trip, and adds the direction of the next waypoint as `heading`.

    The goal, the rewards and the terminations stay the maze's own, so they are those of the evaluation.
    A trip that ends anywhere else is truncated.
    """

    def __init__(self, env: Env, plan: TripPlan) -> None:
        super().__init__(env)
        self.plan = plan
        self.maze = env.get_wrapper_attr("maze")
        assert isinstance(env.observation_space, spaces.Dict)
        heading = spaces.Box(-1, 1, (2,))
        self.observation_space = spaces.Dict({**env.observation_space.spaces, "heading": heading})
        self.input_space = spaces.Dict(heading=heading, observation=env.observation_space["observation"])

        walls = self.maze.maze_map
        goal = marked_cell(walls, "g")
        starts = [cell for cell in routes_from(walls, goal) if cell != goal]
        routes = [route for start in starts for route in routes_from(walls, start).values()]
        routes = [route for route in routes if 1 < len(route) <= plan.reach + 1]
        self.goal_routes = [route for route in routes if route[-1] == goal]
        self.other_routes = [route for route in routes if goal not in route]
        self.decoy_routes = [route for route in self.other_routes if route[-1] in plan.decoys]
        self.radius: float = WAYPOINT_RADIUS * self.maze.maze_size_scaling

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        # A stream apart from the maze's own, or the route would give away the goal's noise.
        rng = np.random.default_rng(None if seed is None else [seed, 1])
        draw = rng.random()
        self.to_goal, to_decoy = draw < self.plan.goal_share, draw >= 1 - self.plan.decoy_share
        routes = self.goal_routes if self.to_goal else self.decoy_routes if to_decoy else self.other_routes
        start, *cells = routes[rng.integers(len(routes))]
        observation, info = self.env.reset(seed=seed, options={"reset_cell": start})
        noise = rng.uniform(-1, 1, (len(cells), 2)) * WAYPOINT_NOISE * self.maze.maze_size_scaling
        self.waypoints = (np.array([self.maze.cell_rowcol_to_xy(cell) for cell in cells]) + noise).tolist()
        if self.to_goal:
            self.waypoints[-1] = observation["desired_goal"].tolist()
        self.waited = 0
        self._steer(observation)
        return observation, info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.waited += 1
        arrived = self._steer(observation) and not self.to_goal
        truncated = not terminated and (truncated or arrived or self.waited >= self.plan.patience)
        return observation, reward, terminated, truncated, info

    def _steer(self, observation: dict[str, Any]) -> bool:
        """Sets the heading, and tells whether the last waypoint is reached. Plain floats are faster here."""
        x, y = observation["achieved_goal"].tolist()
        to_x, to_y = self.waypoints[0]
        distance = math.hypot(to_x - x, to_y - y) or 1e-9
        if distance < self.radius and len(self.waypoints) > 1:
            del self.waypoints[0]
            self.waited = 0
            return self._steer(observation)
        observation["heading"] = ((to_x - x) / distance, (to_y - y) / distance)
        return distance < self.radius


class WalkingLessons(Trips):
    """Trips that pay for moving along the heading at the plan's speed. Only training sees this reward."""

    heading: tuple[float, float]

    def __init__(self, env: Env, plan: TripPlan) -> None:
        # Decoys mislead a learner that sees where it is. This one does not, and gains from varied routes.
        super().__init__(env, plan.model_copy(update={"decoy_share": 0.0}))

    def step(self, action: Any) -> Step:
        heading = self.heading
        observation, _, terminated, truncated, info = super().step(action)
        self.heading = observation["heading"]
        state = observation["observation"]
        is_ant = "x_velocity" in info
        velocity = (info["x_velocity"], info["y_velocity"]) if is_ant else state[2:]
        reward = 1.5 - math.dist(velocity, np.multiply(self.plan.speed, heading)) / self.plan.speed
        fallen = False
        if is_ant:
            # An ant that stays level and faces one way has a gait that is simple to imitate.
            w, x, y, _ = state[1:5]
            reward += 0.5 * (w**2 - 1) - 0.05 * float(action @ action)
            fallen = x**2 + y**2 > 0.3
        # Reaching the goal is no terminal state here, since that would make it a loss of future reward.
        return observation, reward, fallen, terminated or truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observation, info = super().reset(seed=seed)
        self.heading = observation["heading"]
        return observation, info
